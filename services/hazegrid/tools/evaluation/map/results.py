"""What an evaluation found. This is the JSON file, and all that the report is drawn from."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, computed_field

Verdict = Literal["lower", "higher", "level", "unknown"]


class Figure(BaseModel):
    """With its 95% interval, from resampling whole days. There is none from too few days."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> Verdict:
        """Of a difference: `level` if its interval spans 0."""
        if self.low is None or self.high is None:
            return "unknown"
        return "higher" if self.low > 0 else "lower" if self.high < 0 else "level"


Figures = dict[str, Figure]  # by measure; one that is undefined is left out


class Score(BaseModel):
    overall: Figures
    difference: Figures  # this method's less the first method's, paired by day
    levels: list[Figures] = []
    confusion: list[list[int]] = []  # [true level][estimated level]


class Comparison(BaseModel):
    """Methods on the same rows."""

    rows: int
    days: int
    mean_pm25: float
    methods: dict[str, Score]


class Part(BaseModel):
    name: str
    overall: Figures  # with it, and with the parts before it
    change: Figures = {}  # that it brings


class Day(BaseModel):
    """The map on one local day. `readings`, `error` and `inside` are named as in `/v1/trust`."""

    readings: int
    mean_pm25: float
    error: float
    inside: float
    disputed: float  # the share of the estimates


class Reliability(BaseModel):
    """Of the chances that the map gave to levels, those in one tenth of the range."""

    said: float
    happened: float
    count: int


class Correlations(BaseModel):
    rows: int
    names: list[str]
    matrix: list[list[float | None]]


class Rebuilds(BaseModel):
    """Those whose forest was put to use, in all folds and their warm-ups."""

    count: int = 0
    tried: int = 0  # annealing
    annealed: int = 0  # the others kept the supervised forest


class Protocol(BaseModel):
    start: datetime
    scored_from: datetime
    end: datetime
    held_out: Literal["stations", "days"]
    folds: list[list[str]]  # each one's stations
    low_cost_truths: bool  # there is no reference station
    low_cost_beside: bool  # low-cost sensors report as well as references, and stay visible
    references: int  # that report in the period
    sensors: int  # likewise
    unsound: list[str]  # sensors that are hidden in their fold, but too faulty to be truths
    unanswered: int  # rows that the map left blank; no method is scored on them
    refused: int  # records, values and photos
    photographed: int  # station-hours
    earlier_photos: int  # from before the period
    rivals: Literal["run", "not asked for", "not installed"]
    learners: dict[str, str]  # how each was set up


class Evaluation(BaseModel):
    version: Literal[1] = 1
    city: str
    simulated: bool
    scale: str
    levels: list[str]
    protocol: Protocol
    held_out: Comparison
    reliability: list[Reliability]
    by_day: dict[date, Day]
    by_distance: dict[str, Comparison]
    episodes: Comparison | None
    parts: list[Part]
    crowd: list[Part]  # what photos and reports bring: everywhere, and where there is a photo
    rebuilds: Rebuilds
    ten_fold: Comparison | None
    feature_sets: dict[str, Comparison]
    correlations: Correlations | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def daily_error(self) -> dict[date, tuple[float, float]]:
        """The mean truth, and the map's MAE."""
        return {day: (each.mean_pm25, each.error) for day, each in self.by_day.items()}
