"""The settings of a fusion learner."""

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    """How fast a `Learner` adapts, and how readily it adds arcs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # How many independent cases the starting network counts for.
    start_worth: float = Field(default=50, gt=0, le=100_000)
    case_worth: float = Field(default=1, ge=0.001, le=1)  # per row; lower it for correlated rows
    update_every: int = Field(default=200, ge=1, le=100_000)  # new cases that trigger an update
    memory: int = Field(default=3000, ge=100, le=100_000)  # the number of cases that are kept
    penalty: float = Field(default=1, gt=0)  # multiplies each arc's penalty in the structure score
    surcharge: float = Field(default=1, ge=1)  # and again if the starting network lacks the arc
    most_parents: int = Field(default=4, ge=1, le=10)  # that learning may give a node
    alarm_delta: float = Field(default=0.002, gt=0, lt=1)  # the drift detector's significance
