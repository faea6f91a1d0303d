"""How a learner learns."""

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    start_worth: float = Field(default=50, gt=0, le=100_000)  # in independent cases
    case_worth: float = Field(default=1, ge=0.001, le=1)  # below 1 if rows are near copies
    update_every: int = Field(default=200, ge=1, le=100_000)  # cases
    memory: int = Field(default=3000, ge=100, le=100_000)  # cases
    penalty: float = Field(default=1, gt=0)  # multiplies the price of an arc
    surcharge: float = Field(default=1, ge=1)  # and again, for one that the start lacks
    most_parents: int = Field(default=4, ge=1, le=10)
    alarm_delta: float = Field(default=0.002, gt=0, lt=1)  # ADWIN's
