"""Stores a region's latest forecast, and the forecasts' track record, apart from the map's history.

A forecast is stored as a few numbers for each cell and a few for each lead, and is expanded when it
is read. Each one replaces the last, except in a replay of a few points, which keeps them all.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.forecasts import ForecastRecord
from hazegrid.domain.region import HOUR, Region
from hazegrid.domain.scales import ScaleName, scale_named
from hazegrid.forecasting.outcomes import Outcomes, outcomes_of
from hazegrid.forecasting.places import LEADS, PlaceForecasts
from hazegrid.formats import Format
from hazegrid.formats.envelope import Unreadable
from hazegrid.messages.public import ForecastMetadata
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store


class IssuedForecast(BaseModel):
    """One forecast for a region's cells. The arrays have an entry for each of `cells`."""

    metadata: ForecastMetadata
    cells: Packed  # in rising order
    age: Packed  # of the evidence in the hour after the origin, in hours
    disputed: Packed
    forecasts: PlaceForecasts
    clock_set_at: datetime | None = None  # as in `Estimates`

    @property
    def size(self) -> int:
        """Roughly the bytes that it takes in memory."""
        return sum(each.nbytes for _, each in self.forecasts.places) + 7 * len(self.cells)

    def supersedes(self, other: "IssuedForecast") -> bool:
        """Whether this one is the later. Origins go back only if the clock was corrected."""
        ours, theirs = ((each.metadata.origin, each.metadata.revision) for each in (self, other))
        return self.clock_set_at == other.clock_set_at and ours > theirs

    def only(self, rows: Array | slice) -> "IssuedForecast":
        kept = {name: getattr(self, name)[rows] for name in ("cells", "age", "disputed")}
        return self.model_copy(update=kept | {"forecasts": self.forecasts.only(rows)})

    def index_of(self, cell: int) -> int | None:
        """Returns a cell's index in the arrays, or None if it has no forecast."""
        index = int(self.cells.searchsorted(cell))
        return index if index < len(self.cells) and self.cells[index] == cell else None

    def times(self, leads: Array = LEADS) -> list[datetime]:
        return [self.metadata.origin + lead * HOUR for lead in leads.tolist()]

    def outcomes(self, leads: Array = LEADS, scale: ScaleName | None = None) -> Outcomes:
        """Returns the published values, with levels on `scale` or else on the region's scale."""
        return outcomes_of(self.forecasts.hourly(leads), scale_named(scale or self.metadata.scale))

    def evidence(self, region: Region, hours_behind: int = 0) -> dict[str, Array]:
        """Returns the published fields that describe each cell's evidence.

        The age is that in the hour under way, which is `hours_behind` later than the one in which
        the forecast was issued.
        """
        age = (self.age.astype(float) + hours_behind).round(1)
        stale = age > region.stale_after_hours
        return {"evidence_age_hours": age, "stale": stale, "disputed": self.disputed}


@dataclass(frozen=True)
class CurrentForecast:
    """What is left of a forecast at the time `now`, which is None in a replay.

    If the pipeline has stopped, its last forecast loses an hour each hour, and soon becomes stale.
    """

    region: Region
    issued: IssuedForecast
    now: datetime | None = None
    is_stopped: bool = False  # the region has unprocessed readings, which might change the forecast

    @property
    def leads(self) -> Array:
        """The leads of the hours that have not ended."""
        return LEADS[self._hours_behind :]

    @property
    def evidence(self) -> dict[str, Array]:
        columns = self.issued.evidence(self.region, self._hours_behind)
        return columns | {"stale": columns["stale"] | self.is_stopped}

    def only(self, rows: Array | slice) -> "CurrentForecast":
        return replace(self, issued=self.issued.only(rows))

    @property
    def _hours_behind(self) -> int:
        return max((self.now - self.issued.metadata.origin) // HOUR - 1, 0) if self.now else 0


FORECAST = Format("issued-forecast", IssuedForecast)
RECORD = Format("forecast record", ForecastRecord)


def forecast_key(region: str, origin: datetime | None = None) -> str:
    """Returns the store key of the latest forecast, or of a replay's copy for `origin`."""
    if origin:
        return region_key(region, "replayed-forecasts", f"{origin:%Y-%m-%dT%H%MZ}")
    return region_key(region, "forecast")


def find_forecast(
    store: Store, region: str, origin: datetime | None = None
) -> IssuedForecast | None:
    return find(store, forecast_key(region, origin), FORECAST.unseal)


def has_forecast(store: Store, region: Region, origin: datetime) -> bool:
    """Returns whether the region's latest forecast is from `origin` or later."""
    return bool((latest := find_forecast(store, region.name)) and latest.metadata.origin >= origin)


def save_forecast(store: Store, region: str, forecast: IssuedForecast, keep: bool) -> None:
    """Stores a forecast as the latest. With `keep`, a copy outlasts later forecasts.

    A late write, from a process that no longer owns the region, does not bring back an older one.
    """
    sealed, key = FORECAST.seal(forecast), forecast_key(region)
    if keep:
        store.put(forecast_key(region, forecast.metadata.origin), sealed)
    stored, tag = store.get_tagged(key) or (b"", None)
    with suppress(Unreadable):  # a damaged forecast is simply replaced
        if FORECAST.unseal(stored).supersedes(forecast):
            return
    store.swap(key, sealed, tag)


def find_forecast_record(store: Store, region: str) -> ForecastRecord:
    return find(store, region_key(region, "forecast-record.json"), RECORD.load) or ForecastRecord()


def save_forecast_record(store: Store, region: str, record: ForecastRecord) -> None:
    store.put(region_key(region, "forecast-record.json"), RECORD.dump(record))
