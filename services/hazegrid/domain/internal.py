"""The private messages between services. Hours in them are counted by `Region.hour_of`."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.devices import Standing
from hazegrid.domain.faults import Refused
from hazegrid.domain.kriging import Variogram
from hazegrid.domain.messages import Edition, Message, Refusal, Rejected, Topic
from hazegrid.domain.photos import Verdict
from hazegrid.domain.records import Reading, ReportType, Station, Traffic, Weather
from hazegrid.domain.region import Region
from hazegrid.domain.sources import Node

MOST_REFUSALS_QUOTED = 100

DeviceAction = Literal["show", "block", "erase"]


class Outcome(BaseModel):
    """What became of a batch's records."""

    batch: str
    used: int = 0
    duplicate: int = 0
    refused: int = 0
    refusals: list[Refusal] = Field([], description="The first 100, with any dropped values.")


class Receipt(Message, Outcome):
    topic = Topic.PROGRESS

    type: Literal["receipt"] = "receipt"
    # Reports go by way of `crowd`, so a batch that mixes them with other records gets two.
    half: Literal["records", "reports"] | None = None

    def include(self, other: Outcome) -> None:
        self.used += other.used
        self.duplicate += other.duplicate
        self.refused += other.refused
        self.refusals = [*self.refusals, *other.refusals][:MOST_REFUSALS_QUOTED]

    def refuse(self, record: str | None, refused: Refused) -> Rejected:
        refusal = Refusal(record=record, code=refused.code, reason=refused.reason)
        self.include(Outcome(batch=self.batch, refused=1, refusals=[refusal]))
        return Rejected(region=self.region, batch=self.batch, **dict(refusal))


class Observations(Message):
    """The valid records of a batch, and its receipt so far."""

    topic = Topic.GRID

    type: Literal["observations"] = "observations"
    stations: list[Station] = []
    readings: list[Reading] = []
    weather: list[Weather] = []
    traffic: list[Traffic] = []
    receipt: Receipt
    last_part: bool = True  # a batch that grew in validation travels in parts


class Tick(Message):
    """The only thing that moves a region's time."""

    topic = Topic.GRID

    type: Literal["tick"] = "tick"
    id: str
    time: datetime
    settings: Region
    live: bool  # a replay estimates each hour once, as it closes
    cells: list[int] | None = None  # estimate only these


class Sequenced(Message):
    """Sent again after its sender restarts; the number lets the receiver's host drop repeats."""

    sequence: int = 0


class Sighting(Message):
    """All that is kept of a photo."""

    topic = Topic.CROWD

    type: Literal["sighting"] = "sighting"
    photo: str  # its key
    id: str  # as its sender knows it
    device: str  # its code
    time: datetime
    lat: float  # blurred
    lon: float
    cell: int
    sun_degrees: float
    features: Packed
    fingerprint: str
    likeness: Packed
    view: Packed


class Claim(BaseModel):
    """All that is kept of a report."""

    ref: str | None
    device: str  # its code
    time: datetime
    cell: int
    type: ReportType


class Claims(Message):
    topic = Topic.CROWD

    type: Literal["claims"] = "claims"
    claims: list[Claim] = []
    receipt: Receipt
    last_part: bool = True


class DeviceRequest(Message):
    """From an operator or from the device itself. `Standings` answers it."""

    topic = Topic.CROWD

    type: Literal["device-request"] = "device-request"
    id: str
    time: datetime
    action: DeviceAction
    device: str | None = None  # show the least trusted


class Standings(Message):
    topic = Topic.PROGRESS

    type: Literal["standings"] = "standings"
    request: str
    standings: list[Standing] = []


class StationHour(Sequenced):
    """A closed hour's trusted readings, which label photos. They replace any sent before."""

    topic = Topic.CROWD

    type: Literal["station-hour"] = "station-hour"
    settings: Region
    hour: int
    km: Packed
    pm25: Packed
    variograms: list[Variogram]  # of the prior
    norm: float  # the region's usual log concentration
    humidity: float | None = None


class HourOpened(Sequenced):
    topic = Topic.CROWD

    type: Literal["hour-opened"] = "hour-opened"
    settings: Region
    hour: int


class Glimpse(BaseModel):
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
    glimpse: Glimpse | None = None
    repeat: bool = False


class Sign(BaseModel):
    """An event, as it stood by the end of one hour. With no confidence, it is withdrawn."""

    hour: int
    cell: int
    type: ReportType
    confidence: float


class Tallied(Sequenced):
    """The receipt follows whatever its reports did to the map."""

    topic = Topic.GRID

    type: Literal["tallied"] = "tallied"
    signs: list[Sign] = []
    receipt: Receipt | None = None
    last_part: bool = True


class Withdrawal(Sequenced):
    """A device's photos no longer count."""

    topic = Topic.GRID

    type: Literal["withdrawal"] = "withdrawal"
    device: str
    hours: list[int]  # of those that were used
    erase: bool


class ForgetPhotos(Sequenced):
    topic = Topic.LEARNER

    type: Literal["forget-photos"] = "forget-photos"
    hours: list[int]


class ForgetCases(Sequenced):
    """What photos said in these hours."""

    topic = Topic.FUSER

    type: Literal["forget-cases"] = "forget-cases"
    hours: list[int]


class Say(BaseModel):
    """How far a source puts each place's log concentration above the prior, and how surely."""

    gap: Packed
    precision: Packed  # 0 where it does not reach


class Samples(Sequenced):
    """An hour's training rows. They replace any sent before for that hour."""

    topic = Topic.LEARNER

    type: Literal["samples"] = "samples"
    settings: Region
    hour: int
    features: Packed
    prior: Packed
    nearest_km: Packed
    hints: Packed  # a column for each of `HINTS`; NaN where it has nothing to say
    photos: Say
    events: Say
    truth: Packed
    stations: Packed  # a number for each row's station
    thinned: Packed  # the row was built with other stations hidden too
    unlabelled: Packed  # features of a few random cells

    def only(self, rows: Array) -> "Samples":
        labelled = ("features", "prior", "nearest_km", "hints", "truth", "stations", "thinned")
        kept: dict[str, object] = {name: getattr(self, name)[rows] for name in labelled}
        for name, say in (("photos", self.photos), ("events", self.events)):
            kept[name] = Say(gap=say.gap[rows], precision=say.precision[rows])
        return self.model_copy(update=kept)


class CellFeatures(Sequenced):
    """One tile of one hour, described for the learner."""

    topic = Topic.LEARNER

    type: Literal["cell-features"] = "cell-features"
    settings: Region
    hour: int
    revision: int
    provisional: bool
    tile: int
    last_tile: bool
    cells: Packed
    features: Packed
    prior: Packed
    nearest_km: Packed
    hints: Packed  # a column for each of `HINTS`; NaN where it has nothing to say
    photos: Say
    events: Say
    reading: Packed  # of the stations in the cell; NaN for most
    measured: Packed  # that reading is for this very hour
    age: Packed  # of the evidence, in hours
    # After `age` hours, a log concentration x is norm + persistence × (x - norm) ± drift.
    norm: float
    persistence: Packed
    drift: Packed


class Forecast(Sequenced):
    """One tile of one hour, as the learner sees it. All is on the log scale."""

    topic = Topic.FUSER

    type: Literal["forecast"] = "forecast"
    settings: Region
    edition: Edition
    tile: int
    last_tile: bool
    cells: Packed
    start: Packed  # from trusted stations alone
    suggestions: Packed  # how far each of `SOURCES` would move that; NaN where it is missing
    around: Packed  # quantiles about the median
    measured: Packed
    age: Packed


class Cases(Sequenced):
    """New labels, with what each source suggested before the learner saw them."""

    topic = Topic.FUSER

    type: Literal["cases"] = "cases"
    settings: Region
    hour: int
    stations: Packed
    residuals: Packed
    suggestions: Packed
    spreads: Packed


class StartingNetwork(Message):
    """An expert's, or none. The fuser starts afresh if it differs from the last."""

    topic = Topic.FUSER

    type: Literal["starting-network"] = "starting-network"
    nodes: list[Node]


class Clock(Sequenced):
    """A tick, passed on after everything that it caused."""

    topic = Topic.LEARNER

    type: Literal["clock"] = "clock"
    tick: str
    hour: int


class RebuildRequest(Message):
    topic = Topic.REBUILD

    type: Literal["rebuild-request"] = "rebuild-request"
    model_version: int
    samples: str  # the store key of the rows to train on
    snapshot: str  # the store key to write


class Rebuilt(Message):
    topic = Topic.LEARNER

    type: Literal["rebuilt"] = "rebuilt"
    model_version: int
    failure: str | None = None


class CaughtUp(Message):
    """The learner has estimated everything up to a tick. Sent again when a rebuild answers."""

    topic = Topic.PROGRESS

    type: Literal["caught-up"] = "caught-up"
    tick: str
    hour: int
    rebuilding: bool
    estimated: bool  # anything at all, ever


class Parked(Message):
    """A message that its service failed on, set aside so that the rest can flow."""

    topic = Topic.PARKED

    type: Literal["parked"] = "parked"
    service: str
    offset: int
    error: str
    stored_at: str  # the store key of its bytes


CrowdInput = Sighting | Claims | DeviceRequest | StationHour | HourOpened
GridInput = Observations | Tick | PhotoEvidence | Tallied | Withdrawal
LearnerInput = Samples | CellFeatures | ForgetPhotos | Clock | Rebuilt
FuserInput = Forecast | Cases | ForgetCases | StartingNetwork
Progress = Receipt | Verdict | Standings | CaughtUp

_by_type = Field(discriminator="type")
decode_crowd_input = TypeAdapter[CrowdInput](Annotated[CrowdInput, _by_type]).validate_json
decode_grid_input = TypeAdapter[GridInput](Annotated[GridInput, _by_type]).validate_json
decode_learner_input = TypeAdapter[LearnerInput](Annotated[LearnerInput, _by_type]).validate_json
decode_fuser_input = TypeAdapter[FuserInput](Annotated[FuserInput, _by_type]).validate_json
decode_progress = TypeAdapter[Progress](Annotated[Progress, _by_type]).validate_json
