"""The Sensor.Community feed: volunteers' optical sensors, as quarter-hour means.

Humidity and temperature come from a separate sensor (a "probe") at the same location.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from statistics import fmean, median_low
from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, BaseModel, Field, FiniteFloat, TypeAdapter

from hazegrid.domain.records import Station
from hazegrid.pipeline.ingest.feeds.client import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor, Values
from hazegrid.pipeline.ingest.feeds.feed import Feed, LeftOut, Row, readings, station_row
from hazegrid.pipeline.ingest.feeds.quota import RatePolicy

QUARTER = timedelta(minutes=15)
ARCHIVE_DAYS = 7
ARCHIVE_OVERLAP = timedelta(days=1)  # a backfill starts this long before the last successful poll
UNCALIBRATED = "ppd42ns"  # its P2 is a count of particles
SATURATED = 99.9  # % humidity; outdoors, the common DHT22 probe gets stuck at this value

Stamp = Annotated[datetime, AfterValidator(lambda t: t.replace(tzinfo=t.tzinfo or UTC))]
_rows = TypeAdapter(list[Any]).validate_json


class SensorSample(BaseModel):
    """One PM2.5 sample, in µg/m³."""

    time: Stamp = Field(alias="timestamp")
    value: float = Field(alias="P2", ge=0, le=5000)  # P1 is PM10


class Humidity(SensorSample):
    """One sample of relative humidity, in percent."""

    value: float = Field(alias="humidity", gt=1, le=105)  # a failed DHT22 gives 1


class Temperature(SensorSample):
    """One sample of temperature, in °C."""

    value: float = Field(alias="temperature", ge=-90, le=85)


PROBES: dict[str, type[SensorSample]] = {"humidity": Humidity, "temperature": Temperature}


class SensorPost(BaseModel):
    """One sensor's values at one moment, as the live API lists them."""

    timestamp: Any
    sensor: int = Field(validation_alias=AliasPath("sensor", "id"))
    model: str = Field(validation_alias=AliasPath("sensor", "sensor_type", "name"))
    location: int | None = Field(None, validation_alias=AliasPath("location", "id"))
    lat: FiniteFloat = Field(validation_alias=AliasPath("location", "latitude"))
    lon: FiniteFloat = Field(validation_alias=AliasPath("location", "longitude"))
    indoor: bool = Field(False, validation_alias=AliasPath("location", "indoor"))
    values: list[dict[str, Any]] = Field(alias="sensordatavalues")

    @property
    def fields(self) -> dict[str, Any]:
        """The post's values by name, in the form of a row of the archive's CSV files."""
        named = {str(each.get("value_type")): each.get("value") for each in self.values}
        return named | {"timestamp": self.timestamp}

    @property
    def site(self) -> Station:
        return Station(
            station_id=f"sensor-community-{self.sensor}",
            name=f"{self.model[:40]} {self.sensor}",
            kind="low-cost",
            lat=self.lat,
            lon=self.lon,
        )


# By station: its own posts, and those of every sensor at its location.
Sensors = dict[str, tuple[Station, list[SensorPost], list[SensorPost]]]


class SensorCommunity(Feed):
    """Collects the sensors' raw samples over several polls, and sends their quarter-hour means."""

    name = "sensor-community"
    policy = RatePolicy({60: 300})  # the service publishes no limit
    period = timedelta(minutes=4)  # a reply covers five minutes
    backfill_seconds = 180

    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        yield self._latest(cursor, self._sensors(now), since, now)

    def backfill(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        """Yields the latest samples, and then up to a week from the archive, newest day first.

        The archive has a file for each sensor and UTC day, which appears the next morning.
        """
        sensors = self._sensors(now)
        yield self._latest(cursor, sensors, since, now)
        since = max(since, cursor.succeeded - ARCHIVE_OVERLAP) if cursor.succeeded else since
        for days in range(1, min((now.date() - since.date()).days, ARCHIVE_DAYS) + 1):
            for station_id, (_, posts, _) in sensors.items():
                samples = self._archived(posts[0], now.date() - timedelta(days))
                yield readings(station_id, _quarter_means(samples, since, now), now)

    def _sensors(self, now: datetime) -> Sensors:
        """Fetches the last five minutes' posts, and groups them by admitted station."""
        west, south, east, north = self.region.bbox
        box = ",".join(f"{degrees:.5f}" for degrees in (south, west, north, east))
        rows = self.client.get(f"{self.endpoint.url}/airrohr/v1/filter/box={box}", _rows)
        posts = self.parse_rows(SensorPost, rows)
        sites, located = defaultdict(list), defaultdict[int | None, list[SensorPost]](list)
        with_pm25 = {each.location for each in posts if "P2" in each.fields} - {None}
        for each in posts:
            if reason := self._reason_to_skip(each, each.location in with_pm25):
                self.leave_out(reason)
                continue
            if "P2" in each.fields:
                sites[each.site.station_id].append(each)
            if each.location is not None:
                located[each.location].append(each)
        if not sites:
            raise self.empty_failure("it lists no outdoor PM2.5 sensor in the box")
        taken = self.admit([own[0].site for own in sites.values()], now)
        return {
            station.station_id: (station, sites[site], located.get(sites[site][0].location, []))
            for site, station in taken.items()
        }

    def _reason_to_skip(self, post: SensorPost, is_beside_pm25: bool) -> LeftOut | None:
        if post.indoor:
            return "indoor"
        if self.region.cells.at(post.lat, post.lon) is None:
            return "outside"
        if post.model.lower() == UNCALIBRATED:
            return "uncalibrated"
        is_probe = is_beside_pm25 and PROBES.keys() & post.fields.keys()
        return None if "P2" in post.fields or is_probe else "no-pm25"

    def _latest(
        self, cursor: Cursor, sensors: Sensors, since: datetime, now: datetime
    ) -> list[Row]:
        """Adds new samples to the cursor, and returns rows for the stations and their new means.

        A quarter-hour's mean is sent once the quarter is over, and again if a late sample changes
        it.
        """
        rows: list[Row] = []
        times: list[str] = []
        for station_id, (station, own, beside) in sensors.items():
            rows.append(station_row(station))
            samples = self._samples([each.fields for each in own])
            cursor.samples.setdefault(station_id, {}).update(samples)
            times += samples
            for field, values in self._probed(beside).items():
                cursor.samples.setdefault(f"{station_id} {field}", {}).update(values)
        means = {source: _quarter_means(s, since, now) for source, s in cursor.samples.items()}
        for source in (each for each in means if each.rpartition(" ")[2] not in PROBES):
            for row in readings(source, cursor.changed(source, means[source]), now):
                probed = {f: means.get(f"{source} {f}", {}).get(row[1]["time"]) for f in PROBES}
                row[1].update({field: mean for field, mean in probed.items() if mean is not None})
                rows.append(row)
            cursor.sent[source] = means[source]
        # Samples expire by the service's clock, so a wrong local clock cannot lose or hoard them.
        present = datetime.fromisoformat(median_low(times)) if times else now
        oldest = (_quarter_of(present) - 2 * QUARTER).isoformat()
        for source, samples in list(cursor.samples.items()):
            cursor.samples[source] = {t: v for t, v in samples.items() if t >= oldest}
            if not cursor.samples[source]:
                del cursor.samples[source]
                cursor.sent.pop(source, None)
        return rows

    def _probed(self, posts: list[SensorPost]) -> dict[str, Values]:
        """Returns the humidity and temperature samples in some posts, by field and time."""
        found = {
            field: self._samples([each.fields for each in posts if field in each.fields], model)
            for field, model in PROBES.items()
        }
        humidity = {time: value for time, value in found["humidity"].items() if value < SATURATED}
        self.leave_out("saturated", len(found["humidity"]) - len(humidity))
        return found | {"humidity": humidity}

    def _archived(self, post: SensorPost, day: date) -> Values:
        """Returns a sensor's archived samples for a day, or none if it has no usable file."""
        model = re.sub(r"[^\w-]", "", post.model.lower())
        url = f"{self.endpoint.archive_url}/{day}/{day}_{model}_sensor_{post.sensor}.csv"
        try:
            return self._samples(self.client.get(url, _table))
        except FeedFailed as failure:
            if failure.reason not in ("missing", "reply"):
                raise
            return {}

    def _samples(self, rows: list[Any], model: type[SensorSample] = SensorSample) -> Values:
        with suppress(FeedFailed):  # one sensor may well send nothing but invalid values
            return {
                s.time.astimezone(UTC).isoformat(): s.value for s in self.parse_rows(model, rows)
            }
        return {}


def _table(body: bytes) -> list[Any]:
    header, *lines = (line.split(";") for line in body.decode(errors="replace").splitlines())
    return [dict(zip(header, line, strict=False)) for line in lines]


def _quarter_of(time: datetime) -> datetime:
    return time.replace(minute=time.minute // 15 * 15, second=0, microsecond=0)


def _quarter_means(samples: Values, since: datetime, now: datetime) -> Values:
    quarters = defaultdict(list)
    for time, value in samples.items():
        quarters[_quarter_of(datetime.fromisoformat(time))].append(value)
    return {
        start.isoformat(): round(fmean(values), 2)
        for start, values in quarters.items()
        if since <= start <= now - QUARTER
    }
