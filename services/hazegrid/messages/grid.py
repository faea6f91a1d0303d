"""What `grid` reads."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from hazegrid.domain.past import ReadingsQuery
from hazegrid.domain.records import Poi, Reading, ReportType, Station, Status, Traffic, Weather
from hazegrid.domain.region import Region
from hazegrid.messages.base import Arrival, Sequenced, decoder
from hazegrid.messages.photos import Verdict
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import Message, Mode
from hazegrid.messages.topics import Topic


class ValidRecords(Arrival):
    """The valid records of a batch, and its receipt so far."""

    topic = Topic.GRID
    upgrades = {2: []}

    type: Literal["observations"] = "observations"
    mode: Mode = "live"
    stations: list[Station] = []
    readings: list[Reading] = []
    weather: list[Weather] = []
    traffic: list[Traffic] = []
    pois: list[Poi] = []
    receipt: Receipt
    last_part: bool = True  # a batch that grew in validation travels in parts


class Tick(Message):
    """Moves a region's time. No record can, unless a tick has claimed that time."""

    topic = Topic.GRID
    upgrades = {2: []}

    type: Literal["tick"] = "tick"
    id: str
    time: datetime
    settings: Region
    live: bool  # a replay estimates each hour once, as it closes
    cells: list[int] | None = None  # estimate only these


class Expiry(Message):
    """A retired region gets no ticks, but must still forget contributors' data in time."""

    topic = Topic.GRID

    type: Literal["expiry"] = "expiry"
    time: datetime


class PhotoEstimate(BaseModel):
    """What one photo says."""

    air: float  # the log concentration
    error: float
    lasting: float = 0.0  # the share of its variance that the view's next photos will repeat
    doubt: float = 0.0  # the variance that the chance of a lie adds


class PhotoEvidence(Sequenced):
    """Every sighting gets one, so that its verdict follows whatever it did to the map."""

    topic = Topic.GRID

    type: Literal["photo-evidence"] = "photo-evidence"
    id: str  # as its sender knows it
    verdict: Verdict
    device: str
    glimpse: PhotoEstimate | None = None
    repeat: bool = False


class EventState(BaseModel):
    """An event, as it stood by the end of one hour. With no confidence, it is withdrawn."""

    hour: int
    cell: int
    type: ReportType
    confidence: float


class EventUpdate(Sequenced):
    """The receipt follows whatever its reports did to the map."""

    topic = Topic.GRID

    type: Literal["tallied"] = "tallied"
    signs: list[EventState] = []
    receipt: Receipt | None = None
    last_part: bool = True


class WithdrawPhotos(Sequenced):
    """A device's photos no longer count."""

    topic = Topic.GRID

    type: Literal["withdrawal"] = "withdrawal"
    device: str
    hours: list[int]  # of those that were used
    erase: bool


class OperatorRequest(Message):
    """From an operator, who waits for the `Answer`."""

    topic = Topic.GRID

    id: str = Field(default_factory=lambda: secrets.token_hex(8))


class ListReadings(OperatorRequest):
    type: Literal["list-readings"] = "list-readings"
    stations: list[str]  # none means all
    start: int
    stop: int
    flagged: bool = False

    @classmethod
    def of(cls, region: Region, query: ReadingsQuery) -> Self:
        """Raises `ValueError`."""
        (start, stop), stations = query.hours(region), query.station
        return cls(
            region=region.name, stations=stations, start=start, stop=stop, flagged=query.flagged
        )


class ListStations(OperatorRequest):
    type: Literal["list-stations"] = "list-stations"
    after: str = ""  # an id


class WithdrawReadings(OperatorRequest):
    type: Literal["withdraw-readings"] = "withdraw-readings"
    stations: list[str]
    start: int
    stop: int


class SetStatus(OperatorRequest):
    type: Literal["set-status"] = "set-status"
    stations: list[str]
    status: Status
    start: int | None = None  # by default, the oldest hour that is still current


class RepairRequest(OperatorRequest):
    """Start a round of mending now, take a step of it, say what remains, or stop for a failure."""

    upgrades = {2: []}

    type: Literal["mend"] = "mend"
    action: Literal["start", "step", "watch", "halt"] = "start"
    failure: str | None = None
    retrained: int | None = None  # as the last answer gave it


OperatorRequests = ListReadings | ListStations | WithdrawReadings | SetStatus | RepairRequest
GridInput = (
    ValidRecords | Tick | Expiry | PhotoEvidence | EventUpdate | WithdrawPhotos | OperatorRequests
)
decode_grid_input: Callable[[bytes], GridInput] = decoder(GridInput)
