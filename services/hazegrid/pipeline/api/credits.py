"""The attributions that a region's data sources and base map require."""

from collections.abc import Iterable
from datetime import UTC, datetime

from pydantic import BaseModel

from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store


class Credit(BaseModel):
    """An attribution to show, and the page that it should link to."""

    text: str
    url: str


OPENSTREETMAP = "https://www.openstreetmap.org/copyright"
OPEN_METEO = "https://open-meteo.com"
CAMS = "https://atmosphere.copernicus.eu"
CAMS_NOTICE = "Contains modified Copernicus Atmosphere Monitoring Service information {year}"
BY_FEED = {
    "openaq": Credit(text="OpenAQ and its providers", url="https://openaq.org"),
    "sensor-community": Credit(text="Sensor.Community (ODbL)", url="https://sensor.community"),
    "purpleair": Credit(text="Powered by PurpleAir", url="https://www2.purpleair.com"),
    "open-meteo": Credit(text="Weather by Open-Meteo.com (CC BY 4.0)", url=OPEN_METEO),
    "overpass": Credit(text="Places © OpenStreetMap contributors", url=OPENSTREETMAP),
}


def base_map_credit(text: str, url: str) -> Credit:
    """Returns the base map's credit.

    If no `url` is given and the text names OpenStreetMap, the credit links to OpenStreetMap's
    licence.
    """
    return Credit(text=text, url=url or (OPENSTREETMAP if "openstreetmap" in text.lower() else ""))


def attribution(credits: Iterable[Credit]) -> str:
    """Joins credits into one line, for a file's metadata."""
    return "; ".join(f"{each.text}, {each.url}" for each in credits)


def credits_of(store: Store, region: str) -> list[Credit]:
    """Returns the credits of every feed that the region has ever polled.

    A feed that has been turned off is still credited, because its data remains in the history.
    """
    cursors = {*store.names(region_key(region, "feeds"))}
    credits = [credit for feed, credit in BY_FEED.items() if f"{feed}.json" in cursors]
    if BY_FEED["open-meteo"] in credits:  # that feed also brings the forecasts of PM2.5 from CAMS
        credits.append(Credit(text=CAMS_NOTICE.format(year=datetime.now(UTC).year), url=CAMS))
    return credits
