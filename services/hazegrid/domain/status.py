"""How a region's model and stations are doing, for operators and for the trust page."""

from datetime import date, datetime
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from hazegrid.domain.records import Status


class HeldOut(BaseModel):
    """Readings, each estimated without its own station and before it was learned."""

    readings: int
    error: float = Field(description="The forest's mean absolute error, in µg/m³.")
    interpolation_error: float | None = Field(
        description="Plain kriging's, for the same readings. Null if release 0.1.0 scored any."
    )
    inside: float = Field(description="The share that fell inside the 90% interval.")


class LastRebuild(BaseModel):
    time: datetime = Field(description="The hour in which it answered, by the region's clock.")
    rows: int
    refused: str | None = Field(None, description="Why its forest is not in use.")


class TrackRecord(BaseModel):
    model_version: int = 0
    in_use_since: datetime | None = None
    last_rebuild: LastRebuild | None = None
    out_of_bag_error: float | None = Field(None, description="A ranked probability score, 0 to 1.")
    week: HeldOut | None = Field(None, description="Over the last seven of `days`.")
    days: dict[date, HeldOut] = Field({}, description="The last 30 local days with labels.")


# Why a reading is left out. In arrays, a flag is its place here plus 1, and 0 is none.
# The places are stored, so a new flag goes at the end.
Flag = Literal["sentinel", "stuck", "spike", "disagrees", "channels", "not-hourly", "muted"]
FLAGS: tuple[Flag, ...] = get_args(Flag)
CAUSES: dict[Flag, str] = {
    "sentinel": "an error code, or next to nothing, that the air does not explain",
    "stuck": "the same value hour after hour",
    "spike": "a sudden leap that nothing nearby shares",
    "disagrees": "values far from its neighbours', with no record of following them",
    "channels": "a disagreement between its two channels",
    "not-hourly": "means of a day or so, which are never taken for an hour",
    "muted": "an operator's choice",
}


class FlaggedHours(BaseModel):
    flag: Flag
    hours: int
    cause: str = Field(description="In plain words.")


class SensorSummary(BaseModel):
    """What has been learned of a station from its neighbours. Null is not yet known."""

    works: float | None = Field(None, description="The chance that it works, from 0 to 1.")
    gain: float | None = Field(None, description="How many times the air's value it reads.")
    drift: float | None = Field(None, description="The relative change of its gain in a week.")
    noise: float | None = Field(
        None, description="Its usual relative error against its neighbours."
    )
    humidity_response: float | None = Field(
        None, description="How many times higher it reads at 90% humidity than at 50%."
    )
    agreement: float | None = Field(
        None, description="The correlation of its changes with its neighbours', from -1 to 1."
    )
    disputed: bool = Field(False, description="Its latest reading is in doubt.")


class StationStatus(SensorSummary):
    # A message leaves nulls out, so they need defaults. The API always gives them.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    station_id: str
    name: str
    kind: Literal["reference", "low-cost"]
    lat: float
    lon: float
    time: datetime | None = Field(None, description="The start of the last hour that it reported.")
    pm25: float | None = Field(None, description="That hour's mean.")
    flag: Flag | Literal["silent", "retired"] | None = Field(
        None, description="Silent: its last reading is stale. Any other: it is left out of the map."
    )
    status: Status = Field("active", description="As an operator has set it.")
    hours: int = Field(0, description="Those of the last 28 days in which it reported.")
    uptime: float | None = Field(None, description="Their share of those in which it was due to.")
    flagged_hours: list[FlaggedHours] = Field([], description="Of `hours`; the commonest first.")
    rank: int = Field(0, description="1 needs a visit most. 0 is not ranked yet.")
    visit: str | None = Field(None, description="Why it needs a visit, if it does.")
