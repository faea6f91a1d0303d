"""The accuracy of a region's model and the health of its stations, as the trust page shows them."""

from datetime import date, datetime
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from hazegrid.domain.records import Status
from hazegrid.i18n import translatable


class HeldOut(BaseModel):
    """The model's accuracy on held-out readings.

    Each reading was estimated without its own station, and before the model was trained on it.
    """

    readings: int
    error: float = Field(description="The forest's mean absolute error, in µg/m³.")
    interpolation_error: float | None = Field(
        description="Ordinary kriging's error on the same readings, for comparison. Null if "
        "release 0.1.0 scored any of them."
    )
    inside: float = Field(description="The share of readings inside the 90% interval.")


class LastRebuild(BaseModel):
    """The last time that the forest model was retrained from scratch."""

    time: datetime = Field(description="The hour in which the rebuild finished.")
    rows: int
    refused: str | None = Field(None, description="Why the new forest was refused, if it was.")


class TrackRecord(BaseModel):
    """The model that is in use, and its recent accuracy."""

    model_version: int = 0
    in_use_since: datetime | None = None
    last_rebuild: LastRebuild | None = None
    out_of_bag_error: float | None = Field(None, description="Ranked probability score; 0 is best.")
    week: HeldOut | None = Field(None, description="The last seven entries of `days`, pooled.")
    days: dict[date, HeldOut] = Field({}, description="The last 30 local days that were scored.")


# Why a reading is left out of the map. In arrays, a flag is its index here plus 1, and 0 means no
# flag. These codes are stored, so add a new flag at the end.
Flag = Literal["sentinel", "stuck", "spike", "disagrees", "channels", "not-hourly", "muted"]
FLAGS: tuple[Flag, ...] = get_args(Flag)
FLAG_CAUSES: dict[Flag, str] = {
    "sentinel": translatable(
        "an error code, or a value near zero, that does not match the air nearby"
    ),
    "stuck": translatable("the same value hour after hour"),
    "spike": translatable("a sudden leap that nothing nearby shares"),
    "disagrees": translatable(
        "values far from its neighbours', which it has no history of matching"
    ),
    "channels": translatable("a disagreement between its two channels"),
    "not-hourly": translatable(
        "averages over about a day, which cannot be used as hourly readings"
    ),
    "muted": translatable("an operator's choice"),
}


# Each station is in exactly one condition. Only one that screening leaves out counts as flagged.
Condition = Literal["in-use", "disputed", "flagged", "silent", "muted", "retired"]


class FlaggedHours(BaseModel):
    """How many of a station's hours were left out of the map for one reason."""

    flag: Flag
    hours: int
    cause: str = Field(description="The meaning of `flag`, as a phrase to show.")


class SensorSummary(BaseModel):
    """What comparison with its neighbours has shown about a station. Null means not yet known."""

    works: float | None = Field(None, description="The probability that the station works.")
    gain: float | None = Field(None, description="The ratio of its readings to the true value.")
    drift: float | None = Field(None, description="The relative change of `gain` per week.")
    noise: float | None = Field(None, description="Its typical relative error.")
    humidity_response: float | None = Field(
        None, description="The ratio of its readings at 90% humidity to those at 50%."
    )
    agreement: float | None = Field(
        None, description="The correlation between its changes and its neighbours', -1 to 1."
    )
    disputed: bool = Field(False, description="Whether its latest reading is in doubt.")


class StationStatus(SensorSummary):
    """A station, with its latest reading and its health over the last 28 days."""

    # Messages omit null fields, so those need defaults. The API always includes them.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    station_id: str
    name: str
    kind: Literal["reference", "low-cost"]
    lat: float
    lon: float
    time: datetime | None = Field(None, description="The start of its latest reported hour.")
    pm25: float | None = Field(None, description="Its mean for that hour, in µg/m³.")
    flag: Flag | Literal["silent", "retired"] | None = Field(
        None,
        description="`silent` means that it has no reading, or only stale ones. Any other flag "
        "says why the station is left out of the map.",
    )
    status: Status = Field("active", description="The status that an operator has set.")
    hours: int = Field(0, description="How many hours it reported in the last 28 days.")
    uptime: float | None = Field(None, description="The share of expected hours that it reported.")
    flagged_hours: list[FlaggedHours] = Field([], description="Hours left out, by cause.")
    rank: int = Field(0, description="Priority for a visit. 1 is the most urgent; 0 is unranked.")
    visit: str | None = Field(None, description="Why the station needs a visit, if it does.")

    @property
    def condition(self) -> Condition:
        """What the station counts as, in the API, the metrics and the trust page."""
        if self.status == "retired" or self.flag == "retired":
            return "retired"
        if self.flag == "silent" or self.flag == "muted":
            return self.flag
        return "flagged" if self.flag else "disputed" if self.disputed else "in-use"
