"""The messages that `grid` reads. A range of hours includes its `start`, and not its `stop`."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from operator import attrgetter
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from hazegrid.domain.past import ReadingsQuery
from hazegrid.domain.records import (
    READING_COLUMNS,
    Poi,
    Reading,
    ReportType,
    Station,
    Status,
    Traffic,
    Weather,
    WeatherForecast,
)
from hazegrid.domain.region import Region
from hazegrid.formats import Renamed
from hazegrid.messages.base import Arrival, Sequenced, decoder
from hazegrid.messages.photos import Verdict
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import Message, Mode
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import readings_to_rows, rename_field

_values_of = attrgetter(*READING_COLUMNS)


class ValidReading(NamedTuple):
    """A `Reading` that has been validated. Readings are numerous, so it is as plain as can be."""

    station_id: str
    timestamp: float  # the Unix time of its `time`
    issued: float | None  # that of its `issued_at`
    ref: str | None
    values: tuple[float | None, ...]  # one for each of `READING_COLUMNS`

    @classmethod
    def of(cls, reading: Reading) -> Self:
        issued = reading.issued_at.timestamp() if reading.issued_at else None
        values = _values_of(reading)
        return cls(reading.station_id, reading.time.timestamp(), issued, reading.ref, values)

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.timestamp, UTC)


class ToGrid(Message):
    """A message on `grid`'s topic."""

    topic = Topic.GRID


class ValidRecords(ToGrid, Arrival):
    """The valid records of a batch, with the batch's receipt so far."""

    upgrades = {2: [Renamed("observations", "valid-records"), readings_to_rows]}

    type: Literal["valid-records"] = "valid-records"
    mode: Mode = "live"
    stations: list[Station] = []
    readings: list[ValidReading] = []
    weather: list[Weather] = []
    weather_forecasts: list[WeatherForecast] = []
    traffic: list[Traffic] = []
    pois: list[Poi] = []
    receipt: Receipt
    last_part: bool = True  # a batch that grew in validation travels in parts


class Tick(ToGrid):
    """Sets a region's clock, and carries its settings.

    Records move the clock only while a tick that jumped far from it awaits confirmation.
    """

    upgrades = {2: []}

    type: Literal["tick"] = "tick"
    id: str
    time: datetime
    settings: Region
    live: bool  # false in a replay, which does not estimate an hour until it closes
    cells: list[int] | None = None  # estimate only these cells; by default, all


class Expiry(ToGrid):
    """Gives `grid` the time for a retired region, which gets no ticks, so personal data expires."""

    type: Literal["expiry"] = "expiry"
    time: datetime


class RecheckAlerts(ToGrid):
    """Says that a region's alerts have changed, so the newest data must be checked against them."""

    type: Literal["recheck-alerts"] = "recheck-alerts"


class PhotoEstimate(BaseModel):
    """The photo model's estimate of the air from one photo."""

    air: float  # the log concentration
    error: float  # its standard error
    lasting: float = 0.0  # the share of the error's variance that is common to this view
    doubt: float = 0.0  # extra variance, for the chance that the device is dishonest


class CameraEstimate(PhotoEstimate):
    """A fixed camera's estimate of the air, from all its frames of one hour so far."""

    validated: bool
    at_least: bool  # the haze is thicker than any that it has learned from, so may be far worse


class PhotoEvidence(ToGrid, Sequenced):
    """`crowd`'s verdict on a photo, with its estimate if the photo can be used.

    Verdicts go through `grid`, so that a sender hears one only after any change to the map.
    """

    upgrades = {2: [rename_field("glimpse", "estimate")]}

    type: Literal["photo-evidence"] = "photo-evidence"
    id: str  # as its sender knows it
    verdict: Verdict
    device: str  # a device's code, or a camera's name
    estimate: PhotoEstimate | None = None
    camera: CameraEstimate | None = None  # in place of `estimate`, for a camera's frame
    faulty_in: int | None = None  # the hour of a camera's newest frame, if that has a fault
    repeat: bool = False  # the same photo was delivered before, and must not count again


class EventState(BaseModel):
    """A reported event, such as smoke, as of one hour's end. A confidence of 0 withdraws it."""

    hour: int
    cell: int
    type: ReportType
    confidence: float


class EventUpdate(ToGrid, Sequenced):
    """Changes to the crowd's events, or the receipt of the reports that caused them.

    The receipt goes through `grid` so that its sender gets it only after any change to the map.
    """

    upgrades = {2: [Renamed("tallied", "event-update"), rename_field("signs", "events")]}

    type: Literal["event-update"] = "event-update"
    events: list[EventState] = []
    receipt: Receipt | None = None
    last_part: bool = True


class WithdrawPhotos(ToGrid, Sequenced):
    """Tells `grid` to take a blocked or erased device's photos off the map."""

    upgrades = {2: [Renamed("withdrawal", "withdraw-photos")]}

    type: Literal["withdraw-photos"] = "withdraw-photos"
    device: str
    hours: list[int]  # in which its photos were used
    erase: bool  # the device asked to be erased, and was not just blocked


class OperatorRequest(ToGrid):
    """A request from an operator, who waits for the `OperatorReply` that quotes its id."""

    id: str = Field(default_factory=lambda: secrets.token_hex(8))


class ListReadings(OperatorRequest):
    """Asks for a page of some stations' stored readings in a range of hours."""

    type: Literal["list-readings"] = "list-readings"
    stations: list[str]  # an empty list means all
    start: int
    stop: int
    flagged: bool = False  # list only the flagged, withdrawn and incomplete readings

    @classmethod
    def of(cls, region: Region, query: ReadingsQuery) -> Self:
        """Builds the request from a query. Raises `ValueError` if the query's times are invalid."""
        (start, stop), stations = query.hours(region), query.station
        return cls(
            region=region.name, stations=stations, start=start, stop=stop, flagged=query.flagged
        )


class ListStations(OperatorRequest):
    """Asks for a page of the region's stations."""

    type: Literal["list-stations"] = "list-stations"
    after: str = ""  # the last station id of the previous page


class WithdrawReadings(OperatorRequest):
    """Asks `grid` to stop using some stations' readings in a range of hours."""

    type: Literal["withdraw-readings"] = "withdraw-readings"
    stations: list[str]
    start: int
    stop: int


class SetStatus(OperatorRequest):
    """Asks `grid` to give some stations a new status, from the hour `start` on."""

    type: Literal["set-status"] = "set-status"
    stations: list[str]
    status: Status
    start: int | None = None  # by default, the oldest hour whose readings are not yet stale


class RepairRequest(OperatorRequest):
    """Controls the repair of past hours whose readings have changed.

    A repair rebuilds those hours' training rows, retrains the forest, and recomputes their maps.
    The action "start" begins a round of this work now, "step" does one step of it, "watch" only
    asks what remains, and "halt" stops it after a failure.
    """

    upgrades = {2: [Renamed("mend", "repair-request")]}

    type: Literal["repair-request"] = "repair-request"
    action: Literal["start", "step", "watch", "halt"] = "start"
    failure: str | None = None  # the reason for a "halt"
    retrained: int | None = None  # copied from the last `OperatorReply`


OperatorRequests = ListReadings | ListStations | WithdrawReadings | SetStatus | RepairRequest
GridInput = (
    ValidRecords
    | Tick
    | Expiry
    | RecheckAlerts
    | PhotoEvidence
    | EventUpdate
    | WithdrawPhotos
    | OperatorRequests
)
decode_grid_input: Callable[[bytes], GridInput] = decoder(GridInput)
