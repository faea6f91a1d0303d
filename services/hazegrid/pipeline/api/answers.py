"""What the queries answer with."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from hazegrid.domain.advice import ADVICE, SENSITIVE_GROUPS, Advice, disputed_advice
from hazegrid.domain.arrays import Flags, Integers, Numbers
from hazegrid.domain.disputes import CAUSE_BY_CODE, DISPUTES, REASONS, Dispute
from hazegrid.domain.region import HOUR, MAPPED_RUNS, STALE_AFTER_HOURS, Region
from hazegrid.domain.scales import BASIS_HOURS, SCALES, Basis, ScaleName
from hazegrid.domain.sources import SOURCES
from hazegrid.messages.public import CellColumns, MapMetadata
from hazegrid.pipeline.api.credits import Credit
from hazegrid.pipeline.api.queries import Paged
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.history.series import series

# In steady air NowCast should match the map; a day's mean needs expected values.
INDEXED: dict[Basis, str] = {"hour": "pm25", "nowcast": "pm25", "24-hours": "mean"}


class Level(BaseModel):
    name: str
    up_to: float | None = Field(description="As published, in µg/m³; null for the highest level.")
    highest: float | None = Field(
        description="The highest `pm25` in this level, after the scale's own rounding."
    )
    advice: Advice


class ScaleInfo(BaseModel):
    name: ScaleName
    title: str
    sub_index_basis: Basis | None = Field(description="Null if the scale has only levels.")
    sensitive_groups: str
    levels: list[Level]

    @classmethod
    def of(cls, name: ScaleName) -> Self:
        scale = SCALES[name]
        tops = [*scale.edges[: len(scale.levels) - 1], None]
        highest = [*(scale.level_tops - 0.1 * (scale.reads != "exactly")).round(1), None]
        return cls(
            name=name,
            title=scale.title,
            sub_index_basis=scale.basis if scale.indices else None,
            sensitive_groups=SENSITIVE_GROUPS[name],
            levels=[
                Level(name=level, up_to=top, highest=most, advice=advice)
                for level, top, most, advice in zip(
                    scale.levels, tops, highest, ADVICE[name], strict=True
                )
            ],
        )


class ScaleList(BaseModel):
    scales: list[ScaleInfo]


class RegionInfo(BaseModel):
    name: str
    timezone: str
    simulated: bool
    bbox: tuple[float, float, float, float] = Field(description="West, south, east, north.")
    cell_km: float
    cell_degrees: tuple[float, float] = Field(description="In longitude, and in latitude.")
    columns: int
    rows: int
    mapped_runs: tuple[int, ...] | None = Field(description=MAPPED_RUNS)
    stale_after_hours: int = Field(description="Estimates from older readings are stale.")
    retired: datetime | None = Field(description="Since then it has had no map but its history.")
    scale: ScaleName
    scale_title: str
    levels: list[Level]
    earliest: datetime | None = Field(description="The oldest hour that has a map.")
    latest: datetime | None = Field(description="The newest hour that has a map.")
    credits: list[Credit] = Field(description="Of its feeds; show them wherever its data is shown.")

    @classmethod
    def of(cls, region: Region, history: History, credits: list[Credit]) -> Self:
        scale, cells = ScaleInfo.of(region.scale), region.cells
        return cls(
            **dict(region),
            cell_degrees=cells.step_degrees,
            columns=cells.columns,
            rows=cells.rows,
            scale_title=scale.title,
            levels=scale.levels,
            earliest=history.earliest(),
            latest=history.latest(),
            credits=credits,
        )


class DisputeInfo(BaseModel):
    code: int = Field(description="As in the field `dispute`.")
    cause: Dispute
    reason: str = Field(description="A sentence to show.")


class Deployment(BaseModel):
    live: bool = Field(description="False in a replay or the demo, whose clock is their own.")
    read_only: bool = Field(description="Photos and reports are refused.")
    stale_after_hours: int = Field(STALE_AFTER_HOURS, description="The default. See each region.")
    disputes: list[DisputeInfo] = [
        DisputeInfo(code=code, cause=cause, reason=REASONS[cause])
        for code, cause in enumerate(DISPUTES, 1)
    ]
    tiles: str = Field(description="The base map's address; empty for none.")
    tiles_credit: str
    tiles_credit_url: str = Field(description="What the credit links to; empty for nothing.")
    regions: list[RegionInfo]


class GridEstimates(Paged, CellColumns, MapMetadata):
    """A map, or a part of one. The columns are those of the inference topic."""

    region: str


class OneCell(BaseModel):
    region: str
    cell: int
    lat: float = Field(description="Of the cell's centre.")
    lon: float

    @staticmethod
    def where(region: Region, cell: int) -> dict[str, Any]:
        lat, lon = region.cells.centre(cell)
        return {"region": region.name, "cell": cell, "lat": round(lat, 6), "lon": round(lon, 6)}


class CellHistory(Paged, OneCell):
    """Entry `i` of each list belongs to `time[i]`. The fields are those of the inference topic."""

    scale: ScaleName
    simulated: bool
    time: list[datetime]
    pm25: Numbers
    low: Numbers
    high: Numbers
    mean: Numbers
    level: Integers
    measured: Flags
    evidence_age_hours: Numbers
    stale: Flags
    disputed: Flags
    dispute: Integers
    provisional: Flags
    revision: Integers

    @classmethod
    def of(
        cls, region: Region, history: History, cell: int, hours: range, scale: ScaleName | None
    ) -> Self:
        scale, first = scale or region.scale, region.first_hour
        columns = series(history, region, cell, hours)
        return cls(
            **cls.where(region, cell),
            **columns,
            scale=scale,
            simulated=region.simulated,
            time=[first + hour * HOUR for hour in columns["hour"].tolist()],
            level=SCALES[scale].level(columns["pm25"]),
        )


class PointEstimate(OneCell, MapMetadata):
    """One cell. The fields are those of the inference topic, with these added."""

    pm25: float
    low: float
    high: float
    mean: float
    level: int
    level_name: str
    level_probabilities: list[float] | None = Field(
        description="Null on another scale than the map's own."
    )
    advice: Advice | None = Field(
        description="For `level`; null if stale. If disputed, it says so, and covers `high` too."
    )
    sources: dict[str, float] = Field(description="Those used, and each one's part of `pm25`.")
    sub_index: int | None = Field(
        description="From PM2.5 alone. Null on eu-2024, if stale or disputed, or if its basis "
        "lacks hours."
    )
    sub_index_basis: Basis = Field(description="This hour, NowCast, or the mean of 24 hours.")
    sub_index_level: int | None = Field(description="Differs from `level` if the air has changed.")
    measured: bool
    evidence_age_hours: float
    stale: bool
    disputed: bool
    dispute: int
    dispute_cause: Dispute | None = Field(description="The name of `dispute`; null if that is 0.")
    dispute_reason: str | None = Field(description="The cause, as a sentence to show.")

    @classmethod
    def of(
        cls,
        region: Region,
        history: History,
        hour: HourMap,
        index: int,
        scale_name: ScaleName | None = None,
    ) -> Self:
        values = {name: column[index].tolist() for name, column in hour.columns.items()}
        values |= dict(hour.edition) | cls.where(region, values.pop("cells"))
        if scale_name not in (None, hour.edition.scale):
            values.update(scale=scale_name, level_probabilities=None)
        scale = SCALES[values["scale"]]
        shares = zip(SOURCES, values["sources"], strict=True)
        values["sources"] = {name: part for name, part in shares if part or name == "prior"}
        level = values["level"] = int(scale.level(values["pm25"]))
        advice, cause = ADVICE[values["scale"]][level - 1], CAUSE_BY_CODE[values["dispute"]]
        if cause:
            advice = disputed_advice(values["scale"], level, int(scale.level(values["high"])))
        basis = None
        if scale.indices and not values["stale"] and not cause:
            earlier = _earlier(region, history, values["cell"], hour.edition.time, scale.basis)
            basis = scale.concentration([values[INDEXED[scale.basis]], *earlier])
        return cls(
            **values,
            level_name=scale.levels[level - 1],
            advice=None if values["stale"] else advice,
            dispute_cause=cause,
            dispute_reason=REASONS[cause] if cause else None,
            sub_index=None if basis is None else scale.sub_index(basis),
            sub_index_basis=scale.basis,
            sub_index_level=None if basis is None else int(scale.level(basis)),
        )


def _earlier(
    region: Region, history: History, cell: int, time: datetime, basis: Basis
) -> list[float | None]:
    """An index's hours before this one, newest first. Stale and disputed ones are missing."""
    now = region.hour_of(time)
    hours = range(now - BASIS_HOURS[basis] + 1, now)
    if not hours:
        return []
    columns = series(history, region, cell, hours)
    sure = ~(columns["stale"] | columns["disputed"])
    known = dict(zip(columns["hour"][sure].tolist(), columns[INDEXED[basis]][sure], strict=True))
    return [known.get(hour) for hour in reversed(hours)]
