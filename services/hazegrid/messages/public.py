"""The public messages: versioned JSON that any Kafka client can write and read."""

import copy
import hashlib
from datetime import datetime
from typing import Any, ClassVar, Literal, Self

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, model_validator

from hazegrid.domain.arrays import Flags, Integers, NumberLists, Numbers
from hazegrid.domain.disputes import CODES_DESCRIBED
from hazegrid.domain.errors import RefusalCode
from hazegrid.domain.records import Poi, Reading, Report, ReportType, Station, Traffic, Weather
from hazegrid.domain.region import STALE_AFTER_HOURS, RegionName
from hazegrid.domain.scales import ScaleName
from hazegrid.domain.sources import Shares, by_source
from hazegrid.formats import Upgrades, Versions
from hazegrid.messages.topics import Topic

MOST_BATCH_BYTES = 900_000  # under Kafka's default cap of 1 MB
MOST_RECORDS = 10_000  # of each kind, in a batch
MOST_PAST_DAYS = 10  # UTC days that the records of one backfill batch may lie in
LATE_HOURS = 48  # a record this far behind the open hour still revises its own

Mode = Literal["live", "backfill", "replacement"]


class Message(BaseModel):
    topic: ClassVar[Topic]
    upgrades: ClassVar[Upgrades] = {}  # the highest of them is this type's version

    version: int = 1
    region: str

    @classmethod
    def versions(cls) -> Versions:
        return Versions(f"{cls.__name__} message", cls.upgrades)

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        """It runs wherever a message is read: from a topic, or inside a state or other message."""
        if not isinstance(fields, dict):
            return fields
        versions = cls.versions()
        version = fields.get("version", versions.current)
        if not isinstance(version, int):
            return fields
        if version != versions.current:
            versions.upgrade(fields := copy.deepcopy(fields), version)
        return fields | {"version": versions.current}

    @property
    def key(self) -> str:
        """Starts with the region, which alone decides the partition."""
        return self.region

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


class PublicMessage(Message):
    """Other programs read or write these. A new field has a default, and keeps the version."""

    version: Literal[1] = Field(1, description="Of the message's format.")


class Batch(PublicMessage):
    """Records for one region. Each is judged alone: a bad one does not hold up the rest."""

    model_config = ConfigDict(extra="forbid")
    topic = Topic.INGEST

    type: Literal["batch"] = "batch"
    region: RegionName
    id: str | None = Field(
        None, max_length=128, description="Quoted in refusals; by default, a hash of the batch."
    )
    mode: Mode = Field(
        "live",
        description="A backfill's records may be of any age. So may a replacement's, which also "
        "take the place of readings that were withdrawn, or are held already.",
    )
    stations: list[SkipValidation[Station]] = Field([], max_length=MOST_RECORDS)
    readings: list[SkipValidation[Reading]] = Field([], max_length=MOST_RECORDS)
    weather: list[SkipValidation[Weather]] = Field([], max_length=MOST_RECORDS)
    traffic: list[SkipValidation[Traffic]] = Field([], max_length=MOST_RECORDS)
    pois: list[SkipValidation[Poi]] = Field([], max_length=MOST_RECORDS)
    reports: list[SkipValidation[Report]] = Field([], max_length=MOST_RECORDS)

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        """Anyone may write a batch, so an unknown version is a fault to refuse, not to wait on."""
        return fields

    @model_validator(mode="after")
    def _only_what_has_a_past(self) -> Self:
        if self.mode != "live" and (self.pois or self.reports):
            raise ValueError(f"a {self.mode} takes no points of interest or reports")
        return self


def default_batch_id(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()[:32]


class Refusal(BaseModel):
    record: str | None = Field(None, description="Its `ref`. Absent if the whole batch is refused.")
    code: RefusalCode
    reason: str


class Rejected(PublicMessage, Refusal):
    """A refusal of a batch, of a record, or (`value-dropped`) of one value in a record."""

    topic = Topic.REJECTED

    type: Literal["rejected"] = "rejected"
    region: str = Field(description="Empty if the batch named no known region.")
    batch: str = Field(description="The id of the batch or photo.")


class Event(PublicMessage):
    """Enough devices agree on a time bin, a place and a type. The latest with an id stands."""

    topic = Topic.EVENTS

    type: Literal["event"] = "event"
    id: str
    reported: ReportType
    start: datetime = Field(description="Of its time bin, in UTC.")
    end: datetime
    cell: int
    lat: float = Field(description="Of the cell's centre.")
    lon: float
    devices: int = Field(description="How many agree; 0 if the event is withdrawn.")
    confidence: float = Field(description="From 0 to 1, by their records and those who disagree.")
    simulated: bool


class Alert(PublicMessage):
    """The air at a watched place has crossed its threshold. Drop an id that you have seen."""

    topic = Topic.ALERTS

    type: Literal["alert"] = "alert"
    id: str = Field(description="A region's ids sort in the order of their sending.")
    state: Literal["raised", "cleared"]
    place: str = Field(description="The operator's name for it.")
    above: float = Field(description="Its threshold, in µg/m³. A place may have several.")
    lat: float
    lon: float
    cell: int
    time: datetime = Field(description="The start of the hour, in UTC.")
    pm25: float = Field(description="The cell's median, in µg/m³.")
    low: float
    high: float
    evidence_age_hours: float = Field(0, description="How far the readings used lag `time`.")
    disputed: bool = Field(False, description="The estimate that raised it may rest on a fault.")
    live: bool = Field(description="False if the hour was past: in a replay, or a warm-up.")
    simulated: bool


class MapMetadata(BaseModel):
    """What holds for all the cells that were estimated together."""

    time: datetime = Field(description="The start of the hour, in UTC.")
    revision: int = Field(description="For any cell and hour, the highest one stands.")
    provisional: bool = Field(description="The hour is still open.")
    method: Literal["forest", "prior"] = Field(
        description="`prior` is interpolation with a wide interval: there is no forest yet."
    )
    model_version: int = Field(description="Rises with each rebuilt forest; 0 before the first.")
    validated: bool = Field(description="The intervals have been checked at held-out stations.")
    simulated: bool
    scale: ScaleName


class CellColumns(BaseModel):
    """Entry `i` of each list belongs to `cells[i]`."""

    cells: Integers = Field(description="row × columns + column, from the south-west corner.")
    pm25: Numbers = Field(description="The median, in µg/m³.")
    low: Numbers = Field(description="The bottom of the 90% interval.")
    high: Numbers = Field(description="The top of the 90% interval.")
    mean: Numbers = Field(description="The expected value. Average this, not the median.")
    level: Integers = Field(description="The level of `pm25` on the scale, from 1.")
    level_probabilities: NumberLists = Field(description="For each cell, one per level.")
    sources: Shares = Field(
        description="Each one's part of `pm25`: `prior` is the start, and the others move it."
    )
    measured: Flags = Field(description="`pm25` is this hour's reading at a station in the cell.")
    evidence_age_hours: Numbers = Field(description="How far the readings used lag this hour.")
    stale: Flags = Field(
        description="The evidence is older than the region's `stale_after_hours`, "
        f"which is {STALE_AFTER_HOURS} by default."
    )
    disputed: Flags = Field(
        default_factory=lambda columns: np.zeros(len(columns["cells"]), bool),
        description="A fault and real air cannot be told apart here. The interval covers both.",
    )
    dispute: Integers = Field(
        default_factory=lambda columns: np.zeros(len(columns["cells"]), int),
        description=f"Why it is disputed: 0 if not, {CODES_DESCRIBED}.",
    )


class Estimates(CellColumns, MapMetadata, PublicMessage):
    """One tile of the map for one hour, in columns: entry `i` of each list is `cells[i]`'s."""

    topic = Topic.INFERENCE

    type: Literal["estimates"] = "estimates"
    tile: int
    last_tile: bool = Field(description="This tile completes its revision.")
    past: bool = Field(
        False, description=f"From a backfill or a repair, of an hour over {LATE_HOURS} hours old."
    )
    clock_set_at: datetime | None = Field(
        None,
        description="On the open hour's tiles, the time that the region's clock started at or was "
        "last set back to. When it changes, any later hours were issued too early.",
    )

    @property
    def key(self) -> str:
        return f"{self.region}/{self.time:%Y-%m-%dT%H:%MZ}/{self.tile}"

    def encode(self) -> bytes:
        """The same JSON, without a Python number for each cell: that was half a map's delay."""
        head = self.model_dump(mode="json", exclude={*CellColumns.model_fields})
        columns = {n: np.ascontiguousarray(getattr(self, n)) for n in CellColumns.model_fields}
        fields = head | columns | {"sources": by_source(self.sources)}
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
