"""The messages that `forecast` reads. Concentrations are on the log scale."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, FiniteFloat

from hazegrid.domain.arrays import Packed
from hazegrid.domain.region import Region
from hazegrid.domain.status import Flag
from hazegrid.forecasting.places import RegionalForecast
from hazegrid.messages.base import BinaryArrays, Sequenced, decoder
from hazegrid.messages.topics import Topic

RECORD_HOURS = 24  # over which a station's usable readings are counted


class RegionalLevel(BaseModel):
    """The mean of a region's stations in one hour. It is forecast if the hour has no readings."""

    level: FiniteFloat
    spread: FiniteFloat  # the standard deviation of that forecast's error, or 0


class ToForecast(Sequenced):
    """A message on `forecast`'s topic. Only `fuser` writes there, so their order is fixed."""

    topic = Topic.FORECAST_INPUT


class MapLevels(ToForecast, BinaryArrays):
    """Some cells of the newest map, or of a sampled one. Each array has an entry for each cell."""

    type: Literal["map-levels"] = "map-levels"
    hour: int
    is_newest: bool
    level: float  # the regional one
    cells: Packed
    median: Packed
    spread: Packed  # the standard deviation of its error, leaving out any dispute
    doubt_below: Packed  # these two are as in `Places`
    doubt_above: Packed
    age: Packed  # of the evidence, in hours
    disputed: Packed
    validated: bool  # as in `Estimates`


class HeldOutReadings(ToForecast):
    """An hour's readings, each with the map's estimate at its station when that is left out."""

    type: Literal["held-out-readings"] = "held-out-readings"
    hour: int
    level: float  # the regional one
    stations: Packed  # their numbers, in rising order
    truth: Packed
    estimate: Packed
    spread: Packed  # the standard deviation of the estimate's error


class ForecastDue(ToForecast):
    """Asks for a forecast from the origin `hour`. It follows the newest map."""

    type: Literal["forecast-due"] = "forecast-due"
    settings: Region
    hour: int
    revision: int
    regional: RegionalForecast | None = None  # None if every reading has been taken away
    live: bool  # false in a replay or a warm-up
    few_cells: bool  # the map has only the cells of a replay's points
    clock_set_at: datetime | None = None  # as in `Estimates`


class StationTrouble(BaseModel):
    """A station that has lately missed hours or had readings flagged, or is out of use."""

    station_id: str
    name: str
    lat: float
    lon: float
    fault: Flag | Literal["silent"]  # its commonest since `since`; "muted" also if it is retired
    since: int  # the hour after its last usable reading
    failing_hours: int  # how many closed hours there have been from then on
    good_hours: int  # usable ones of the `RECORD_HOURS` before `since`, or 0 if those are stale


class StationTroubles(ToForecast):
    """One part of the list of a region's stations in trouble, which `grid` makes each hour."""

    type: Literal["station-troubles"] = "station-troubles"
    time: datetime  # the start of the newest hour
    live: bool
    part: int
    last_part: bool
    stations: list[StationTrouble]


ForecastInput = MapLevels | HeldOutReadings | ForecastDue | StationTroubles
decode_forecast_input: Callable[[bytes], ForecastInput] = decoder(ForecastInput)
