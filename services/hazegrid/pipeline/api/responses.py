"""The response bodies of the queries about regions, scales and estimates."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from hazegrid.domain.advice import Advice
from hazegrid.domain.arrays import Flags, Integers, Numbers
from hazegrid.domain.disputes import CAUSE_BY_CODE, DISPUTES, REASONS, Dispute
from hazegrid.domain.region import HOUR, MAPPED_RUNS, STALE_AFTER_HOURS, Region
from hazegrid.domain.scales import BASIS_HOURS, Basis, Scale, ScaleName, scale_named
from hazegrid.domain.sources import SOURCES
from hazegrid.domain.wording import advice_for, disputed_advice, level_name
from hazegrid.i18n.translator import Translator
from hazegrid.messages.public import CellColumns, MapMetadata
from hazegrid.pipeline.api.credits import Credit
from hazegrid.pipeline.api.paging import Paged
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.history.series import series

# The column that each kind of index is computed from. Hourly indices use the median, so that they
# match the map in steady air. A 24-hour mean needs expected values.
INDEXED: dict[Basis, str] = {"hour": "pm25", "nowcast": "pm25", "24-hours": "mean"}


class Level(BaseModel):
    """One level of an air-quality scale, such as "Good". Concentrations are in µg/m³."""

    name: str
    up_to: float | None = Field(description="The published upper limit; null for the top level.")
    highest: float | None = Field(description="The highest `pm25` that rounds into this level.")
    colour: str = Field(description="As on the map, in the form `#rrggbb`.")
    advice: Advice


class ScaleInfo(BaseModel):
    """An air-quality scale, with its levels from cleanest to dirtiest.

    `sub_index_basis` is the averaging period of the scale's numeric index.
    """

    name: ScaleName
    title: str
    sub_index_basis: Basis | None = Field(description="Null if the scale has no numeric index.")
    sensitive_groups: str
    levels: list[Level]

    @classmethod
    def of(cls, name: ScaleName, scale: Scale, words: Translator) -> Self:
        tops = [*scale.thresholds, None]
        highest = [*(scale.level_tops - 0.1 * (scale.reads != "exactly")).round(1), None]
        return cls(
            name=name,
            title=words.t(scale.title),
            sub_index_basis=scale.basis if scale.indices else None,
            sensitive_groups=words.t(scale.sensitive_groups),
            levels=[
                Level(
                    name=level_name(scale, index + 1, words),
                    up_to=tops[index],
                    highest=highest[index],
                    colour=scale.colours[index],
                    advice=advice_for(scale, index + 1, words),
                )
                for index in range(len(scale.levels))
            ],
        )


class ScaleList(BaseModel):
    scales: list[ScaleInfo]


class RegionInfo(BaseModel):
    """A region: its grid, its air-quality scale, and the hours for which it has maps.

    Cells are numbered row by row from the south-west corner of `bbox`.
    """

    name: str
    title: str = Field(description="The city's name, as people read it.")
    language: str = Field(description="The language of its notices, and its pages' default.")
    timezone: str
    simulated: bool
    bbox: tuple[float, float, float, float] = Field(description="West, south, east, north.")
    cell_km: float
    cell_degrees: tuple[float, float] = Field(description="A cell's width and height.")
    columns: int
    rows: int
    mapped_runs: tuple[int, ...] | None = Field(description=MAPPED_RUNS)
    stale_after_hours: int = Field(description="Older readings make an estimate stale.")
    retired: datetime | None = Field(description="When it stopped getting new maps, if it has.")
    scale: ScaleName
    scale_title: str
    levels: list[Level]
    earliest: datetime | None = Field(description="The oldest hour that has a map.")
    latest: datetime | None = Field(description="The newest hour that has a map.")
    credits: list[Credit] = Field(description="Data credits to show wherever you show its data.")

    @classmethod
    def of(cls, region: Region, history: History, credits: list[Credit]) -> Self:
        scale = ScaleInfo.of(region.scale, region.scale_details(), Translator())
        cells = region.cells
        return cls(
            **dict(region) | {"title": region.shown_name},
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
    """One reason why an estimate can be disputed."""

    code: int = Field(description="The value of an estimate's `dispute` for this cause.")
    cause: Dispute
    reason: str = Field(description="An explanation to show to users.")


class Deployment(BaseModel):
    """This server's settings, and the regions that it maps."""

    live: bool = Field(description="False if the server plays past records or the demo.")
    read_only: bool = Field(description="True if the server refuses photos and reports.")
    stale_after_hours: int = Field(STALE_AFTER_HOURS, description="The default for regions.")
    disputes: list[DisputeInfo] = [
        DisputeInfo(code=code, cause=cause, reason=REASONS[cause])
        for code, cause in enumerate(DISPUTES, 1)
    ]
    tiles: str = Field(description="The URL template of the base map; empty if there is none.")
    tiles_credit: str
    tiles_credit_url: str = Field(description="The link for `tiles_credit`; may be empty.")
    regions: list[RegionInfo]


class GridEstimates(Paged, CellColumns, MapMetadata):
    """One hour's map, or a part of it. Entry `i` of each list belongs to the cell `cells[i]`."""

    region: str


class OneCell(BaseModel):
    """A grid cell and the position of its centre."""

    region: str
    cell: int
    lat: float = Field(description="The latitude of the cell's centre.")
    lon: float

    @staticmethod
    def where(region: Region, cell: int) -> dict[str, Any]:
        lat, lon = region.cells.centre(cell)
        return {"region": region.name, "cell": cell, "lat": round(lat, 6), "lon": round(lon, 6)}


class CellHistory(Paged, OneCell):
    """One cell's estimates over time. Entry `i` of each list belongs to the hour `time[i]`.

    Each field has the same meaning as in the response of `/v1/grid`.
    """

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
            level=scale_named(scale).level(columns["pm25"]),
        )


class PointEstimate(OneCell, MapMetadata):
    """The estimate for one cell and hour, with its level, its index and health advice.

    `pm25` is the median estimate in µg/m³, and `low` and `high` bound its 90% interval. Fields with
    no description have the same meaning as in the response of `/v1/grid`.
    """

    pm25: float
    low: float
    high: float
    mean: float
    level: int
    level_name: str
    level_probabilities: list[float] | None = Field(
        description="Each level's probability. Null if the map was not made on `scale`."
    )
    advice: Advice | None = Field(
        description="Health advice for `level`; null if the estimate is stale. For a disputed "
        "estimate, it also covers the level of `high`."
    )
    sources: dict[str, float] = Field(description="Each source's contribution to `pm25`.")
    sub_index: int | None = Field(
        description="The air-quality index, from PM2.5 alone. Null if the scale has none, if the "
        "estimate is stale or disputed, or if too few recent hours are known."
    )
    sub_index_basis: Basis = Field(description="The averaging period of `sub_index`.")
    sub_index_level: int | None = Field(description="The level that `sub_index` falls in.")
    measured: bool
    evidence_age_hours: float
    stale: bool
    disputed: bool
    dispute: int
    dispute_cause: Dispute | None = Field(description="The cause's name; null if undisputed.")
    dispute_reason: str | None = Field(description="The cause, as a sentence to show to users.")

    @classmethod
    def of(
        cls,
        region: Region,
        history: History,
        hour: HourMap,
        index: int,
        on: ScaleName | None,
        words: Translator,
    ) -> Self:
        """Describes row `index` of a map, on the scale `on` or else on the region's scale."""
        values = {name: column[index].tolist() for name, column in hour.columns.items()}
        values |= dict(hour.metadata) | cls.where(region, values.pop("cells"))
        if (on := on or region.scale) != hour.metadata.scale:
            values.update(scale=on, level_probabilities=None)
        scale = region.scale_details(on)
        shares = zip(SOURCES, values["sources"], strict=True)
        values["sources"] = {name: part for name, part in shares if part or name == "prior"}
        level = values["level"] = int(scale.level(values["pm25"]))
        advice, cause = advice_for(scale, level, words), CAUSE_BY_CODE[values["dispute"]]
        if cause:
            advice = disputed_advice(scale, level, int(scale.level(values["high"])), words)
        basis = None
        if scale.indices and not values["stale"] and not cause:
            earlier = _earlier(region, history, values["cell"], hour.metadata.time, scale.basis)
            basis = scale.concentration([values[INDEXED[scale.basis]], *earlier])
        return cls(
            **values,
            level_name=level_name(scale, level, words),
            advice=None if values["stale"] else advice,
            dispute_cause=cause,
            dispute_reason=words.t(REASONS[cause]) if cause else None,
            sub_index=None if basis is None else scale.sub_index(basis),
            sub_index_basis=scale.basis,
            sub_index_level=None if basis is None else int(scale.level(basis)),
        )


def _earlier(
    region: Region, history: History, cell: int, time: datetime, basis: Basis
) -> list[float | None]:
    """Returns a cell's PM2.5 in the earlier hours that an air-quality index at `time` averages.

    The newest hour comes first. An hour that is missing, stale or disputed gives None.
    """
    now = region.hour_of(time)
    hours = range(now - BASIS_HOURS[basis] + 1, now)
    if not hours:
        return []
    columns = series(history, region, cell, hours)
    sure = ~(columns["stale"] | columns["disputed"])
    known = dict(zip(columns["hour"][sure].tolist(), columns[INDEXED[basis]][sure], strict=True))
    return [known.get(hour) for hour in reversed(hours)]
