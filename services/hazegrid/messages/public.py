"""The base class `Message`, and public messages: JSON that any Kafka client can write or read."""

import copy
import hashlib
from datetime import datetime
from typing import Any, ClassVar, Literal, Self

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, model_validator

from hazegrid.domain.arrays import Array, Flags, IntegerLists, Integers, NumberLists, Numbers
from hazegrid.domain.disputes import CODES_DESCRIBED
from hazegrid.domain.errors import RefusalCode
from hazegrid.domain.records import (
    Poi,
    Reading,
    Report,
    ReportType,
    Station,
    Traffic,
    Weather,
    WeatherForecast,
)
from hazegrid.domain.region import STALE_AFTER_HOURS, RegionName
from hazegrid.domain.scales import ScaleName
from hazegrid.domain.sources import SourceContributions, by_source
from hazegrid.domain.status import Flag
from hazegrid.formats import Upgrades, Versions
from hazegrid.messages.topics import Topic

MAX_BATCH_BYTES = 900_000  # under Kafka's default cap of 1 MB
MAX_RECORDS = 10_000  # of each kind, in a batch
MAX_PAST_DAYS = 10  # UTC days that the records of one backfill batch may lie in
LATE_HOURS = 48  # a record up to this far behind the open hour still revises its own hour's map

Mode = Literal["live", "backfill", "replacement"]
AlertKind = Literal["map", "forecast", "station"]  # what an alert watches


class Message(BaseModel):
    """A versioned JSON message. A subclass names its topic, and usually has a `type` tag.

    `region` is empty if the message is about no particular region, or if the region is unknown.
    """

    topic: ClassVar[Topic]
    upgrades: ClassVar[Upgrades] = {}  # the highest key is the version that is written

    version: int = 1
    region: str

    @classmethod
    def versions(cls) -> Versions:
        return Versions(f"{cls.__name__} message", cls.upgrades)

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        """Upgrades an older message's fields to the current version, before they are validated.

        This also covers a message that is nested in a checkpoint or in another message.
        """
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
        """The Kafka key. It starts with the region, which alone decides the partition."""
        return self.region

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


class PublicMessage(Message):
    """A message that other programs use. It stays at version 1, and only gains optional fields."""

    version: Literal[1] = Field(1, description="The version of the message's format.")


class Batch(PublicMessage):
    """Records for one region. Each is validated alone, so a bad one does not hold up the rest."""

    model_config = ConfigDict(extra="forbid")
    topic = Topic.INGEST

    type: Literal["batch"] = "batch"
    region: RegionName
    id: str | None = Field(
        None, max_length=128, description="Refusals quote it. By default, a hash of the batch."
    )
    mode: Mode = Field(
        "live",
        description="In a backfill or a replacement, records may be of any age. A replacement also "
        "overwrites readings that are already stored, or that were withdrawn.",
    )
    stations: list[SkipValidation[Station]] = Field([], max_length=MAX_RECORDS)
    readings: list[SkipValidation[Reading]] = Field([], max_length=MAX_RECORDS)
    weather: list[SkipValidation[Weather]] = Field([], max_length=MAX_RECORDS)
    weather_forecasts: list[SkipValidation[WeatherForecast]] = Field([], max_length=MAX_RECORDS)
    traffic: list[SkipValidation[Traffic]] = Field([], max_length=MAX_RECORDS)
    pois: list[SkipValidation[Poi]] = Field([], max_length=MAX_RECORDS)
    reports: list[SkipValidation[Report]] = Field([], max_length=MAX_RECORDS)

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        """Skips upgrading, so that an unknown version is refused: anyone may write a batch."""
        return fields

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.mode != "live" and (self.pois or self.reports):
            raise ValueError(f"a {self.mode} takes no points of interest or reports")
        return self


def default_batch_id(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()[:32]


class Refusal(BaseModel):
    """Why a batch, a record or one value in a record was not used."""

    record: str | None = Field(None, description="The record's `ref`; absent for a whole batch.")
    code: RefusalCode
    reason: str


class Rejected(PublicMessage, Refusal):
    """Announces the refusal of a batch, of a record, or (`value-dropped`) of one value."""

    topic = Topic.REJECTED

    type: Literal["rejected"] = "rejected"
    region: str = Field(description="Empty if the batch named no known region.")
    batch: str = Field(description="The id of the batch or photo.")


class Event(PublicMessage):
    """Something, such as smoke, that enough devices reported near one place and time.

    A later message with the same id replaces an earlier one.
    """

    topic = Topic.EVENTS

    type: Literal["event"] = "event"
    id: str
    reported: ReportType
    start: datetime = Field(description="The start of the hour in which enough agreed, in UTC.")
    end: datetime = Field(description="When the event stops taking reports.")
    cell: int
    lat: float = Field(description="The latitude of the cell's centre.")
    lon: float
    devices: int = Field(description="How many devices agree; 0 if the event is withdrawn.")
    confidence: float = Field(description="From 0 to 1, by the devices' trust and any dissent.")
    simulated: bool


class LatestAir(BaseModel):
    """A watched place's values in a later hour than an alert's own."""

    time: datetime
    pm25: float
    low: float
    high: float
    disputed: bool


class Alert(PublicMessage):
    """The air at a watched place has crossed a threshold or, with a `chance`, is likely to.

    One with a `station_id` says nothing of the air, but that a station fails.

    An alert may be delivered twice, so ignore an id that you have already seen.
    """

    topic = Topic.ALERTS

    type: Literal["alert"] = "alert"
    id: str = Field(
        description="Within a region, ids sort in the order that alerts were sent. Alerts with a "
        "`chance` have an order of their own, as do those with a `station_id`."
    )
    state: Literal["raised", "cleared"]
    place: str = Field(description="The operator's name for the watched place.")
    above: float = Field(description="The threshold, in µg/m³. A place may have several.")
    lat: float
    lon: float
    cell: int
    time: datetime = Field(description="The start of the hour, in UTC.")
    pm25: float = Field(description="The cell's median, in µg/m³.")
    low: float
    high: float
    evidence_age_hours: float = Field(0, description="The age of the readings used, at `time`.")
    disputed: bool = Field(False, description="The estimate may rest on a faulty sensor.")
    live: bool = Field(
        description="Whether people should be told. It is false for an alert that is raised in a "
        "replay or a warm-up, for the end of such an alert, and when an alert is only amended."
    )
    simulated: bool
    chance: float | None = Field(
        None,
        description="Only for an alert on the forecast: the probability of passing `above` in the "
        "next 24 hours. `time` is then the forecast's origin.",
    )
    peak_time: datetime | None = Field(
        None, description="With `chance`: the worst forecast hour, which `pm25` is then for."
    )
    latest: LatestAir | None = Field(
        None,
        description="If the air went over some hours before the alert was raised, the newest hour "
        "that was over. Give people advice for this one.",
    )
    hours: Literal[1, 24] = Field(
        1, description="`pm25` is the mean of this many hours, of which `time` is the last."
    )
    district: str | None = Field(
        None,
        description="Only for an alert on a district: its name. `pm25` is then its cells' mean, "
        "and `lat`, `lon` and `cell` are of a place inside it.",
    )
    station_id: str | None = Field(
        None,
        description="Only for an alert on a station that fails, in which `above`, `pm25`, `low` "
        "and `high` are 0. It is `*` if many stations failed together.",
    )
    stations: int | None = Field(None, description="If `station_id` is `*`: how many failed.")
    fault: Flag | Literal["silent"] | None = Field(
        None, description="With `station_id`: how the station fails."
    )
    withdrawn: Literal["corrected", "removed"] | None = Field(
        None,
        description="Why an alert is `cleared` although the air was not seen to clear: the "
        "readings that raised it were corrected, or the operator removed it.",
    )
    replaces: str | None = Field(
        None, description="The id of the standing alert that this message ends or amends."
    )
    issued_at: datetime | None = Field(
        None,
        description=f"The hour in which it was sent, if `time` is over {STALE_AFTER_HOURS} hours "
        "before that.",
    )

    @property
    def listed_at(self) -> datetime:
        """The hour under which the alert is stored and listed."""
        return self.issued_at or self.time

    @property
    def kind(self) -> AlertKind:
        if self.station_id:
            return "station"
        return "map" if self.chance is None else "forecast"


class MapMetadata(BaseModel):
    """What is common to all the cells in one revision of an hour's map."""

    time: datetime = Field(description="The start of the hour, in UTC.")
    revision: int = Field(description="For any cell and hour, use the highest revision.")
    provisional: bool = Field(description="The hour is still open.")
    method: Literal["forest", "prior"] = Field(
        description="`prior` is interpolation with a wide interval, used until a forest is trained."
    )
    model_version: int = Field(description="Rises with each rebuilt forest; 0 before the first.")
    validated: bool = Field(description="The intervals have been checked at held-out stations.")
    simulated: bool
    scale: ScaleName


class CellColumns(BaseModel):
    """Estimates for many cells, in columns: entry `i` of each list belongs to `cells[i]`."""

    cells: Integers = Field(description="row × columns + column, from the south-west corner.")
    pm25: Numbers = Field(description="The median, in µg/m³.")
    low: Numbers = Field(description="The bottom of the 90% interval.")
    high: Numbers = Field(description="The top of the 90% interval.")
    mean: Numbers = Field(description="The expected value. Average this, not the median.")
    level: Integers = Field(description="The level of `pm25` on the scale, from 1.")
    level_probabilities: NumberLists = Field(description="For each cell, each level's probability.")
    sources: SourceContributions = Field(
        description="Each source's part of `pm25`. `prior` is the start, and the others adjust it."
    )
    measured: Flags = Field(description="`pm25` is this hour's reading at a station in the cell.")
    evidence_age_hours: Numbers = Field(description="The age of the readings used, at this hour.")
    stale: Flags = Field(
        description="The evidence is older than the region's `stale_after_hours`, "
        f"which is {STALE_AFTER_HOURS} by default, and no validated camera nearby sees this hour."
    )
    disputed: Flags = Field(
        default_factory=lambda columns: np.zeros(len(columns["cells"]), bool),
        description="The readings may be a sensor's fault or real air. The interval covers both.",
    )
    dispute: Integers = Field(
        default_factory=lambda columns: np.zeros(len(columns["cells"]), int),
        description=f"Why the cell is disputed: 0 if not, {CODES_DESCRIBED}.",
    )


class Estimates(CellColumns, MapMetadata, PublicMessage):
    """One tile of an hour's map, in columns: entry `i` of each list belongs to `cells[i]`."""

    topic = Topic.INFERENCE

    type: Literal["estimates"] = "estimates"
    tile: int
    last_tile: bool = Field(description="This tile completes its revision.")
    past: bool = Field(
        False, description=f"From a backfill or a repair, of an hour over {LATE_HOURS} hours old."
    )
    catching_up: bool = Field(
        False,
        description="The hour was not recent, as in a replay, a warm-up or a late revision, or a "
        "later hour's new records were still to be mapped.",
    )
    corrected: bool = Field(
        False,
        description="Since the hour's last provisional map, one of its readings was changed, "
        "withdrawn, muted or flagged.",
    )
    clock_set_at: datetime | None = Field(
        None,
        description="On the open hour's tiles, the time at which the region's clock started, or to "
        "which it was last set back. When it changes, any later hours were issued too early.",
    )

    @property
    def key(self) -> str:
        return f"{self.region}/{self.time:%Y-%m-%dT%H:%MZ}/{self.tile}"

    def encode(self) -> bytes:
        """Writes the JSON straight from the arrays, as a Python number for each cell is slow."""
        fields = self.model_dump(mode="json", exclude={*CellColumns.model_fields})
        for name in CellColumns.model_fields:
            if name == "sources":
                shares = by_source(self.sources).items()
                fields[name] = {source: self._column_for_json(each) for source, each in shares}
            else:
                fields[name] = self._column_for_json(getattr(self, name))
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)

    @classmethod
    def _column_for_json(cls, values: Array) -> Any:
        return np.ascontiguousarray(values)


class ForecastMetadata(BaseModel):
    """What is common to all the cells and hours of one forecast."""

    origin: datetime = Field(description="The start of the last hour that had closed, in UTC.")
    revision: int = Field(description="For any origin, use the highest revision.")
    with_weather: bool = Field(description="A weather forecast was among the predictors.")
    validated: bool = Field(description="The intervals have lately held at held-out stations.")
    simulated: bool
    scale: ScaleName


class ForecastColumns(BaseModel):
    """The values of some forecasts, in columns. Concentrations are in µg/m³."""

    pm25: Numbers = Field(description="The median.")
    low: Numbers = Field(description="The bottom of the 90% interval.")
    high: Numbers = Field(description="The top of the 90% interval.")
    mean: Numbers = Field(description="The expected value. Average this, not the median.")
    level: Integers = Field(description="The level of `pm25` on the scale, from 1.")
    level_probabilities: NumberLists = Field(description="Each level's probability.")


class ForecastCells(BaseModel):
    """The evidence behind some cells' forecasts: entry `i` of each list belongs to `cells[i]`."""

    cells: Integers = Field(description="row × columns + column, from the south-west corner.")
    evidence_age_hours: Numbers = Field(description="The age of the readings in the current hour.")
    stale: Flags = Field(description="That age is over the region's `stale_after_hours`.")
    disputed: Flags = Field(description="The estimate that the forecast starts from is disputed.")


class Forecasts(ForecastColumns, ForecastCells, ForecastMetadata, PublicMessage):
    """One part of a forecast: some of its cells, in some of its hours.

    Many cells share the same values, so each distinct forecast is listed once. The median for
    `cells[i]` in the hour `times[h]` is `pm25[entries[h][i]]`, and likewise for the other values.
    """

    topic = Topic.FORECAST

    type: Literal["forecasts"] = "forecasts"
    part: int
    last_part: bool = Field(description="This part completes its revision.")
    times: list[datetime] = Field(description="The start of each hour, in UTC.")
    entries: IntegerLists = Field(description="For each hour and cell, an index into the values.")

    @property
    def key(self) -> str:
        return f"{self.region}/{self.origin:%Y-%m-%dT%H:%MZ}/{self.part}"

    def encode(self) -> bytes:
        return encode_with_arrays(self)


def encode_with_arrays(model: BaseModel) -> bytes:
    """Returns a model's JSON, with its arrays written directly and not as a Python number each."""
    arrays = {n: np.ascontiguousarray(each) for n, each in model if isinstance(each, np.ndarray)}
    fields = model.model_dump(mode="json", exclude={*arrays})
    return orjson.dumps(fields | arrays, option=orjson.OPT_SERIALIZE_NUMPY)
