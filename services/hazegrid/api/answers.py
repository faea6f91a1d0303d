"""What the queries answer with."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from hazegrid.api.history import HourMap
from hazegrid.domain.messages import STALE_AFTER_HOURS, CellColumns, Edition
from hazegrid.domain.region import Region
from hazegrid.domain.scales import SCALES, ScaleName
from hazegrid.domain.sources import SOURCES


class Level(BaseModel):
    name: str
    up_to: float | None = Field(description="µg/m³; null for the highest level.")


class RegionInfo(BaseModel):
    name: str
    timezone: str
    simulated: bool
    bbox: tuple[float, float, float, float] = Field(description="West, south, east, north.")
    cell_km: float
    cell_degrees: tuple[float, float] = Field(description="In longitude, and in latitude.")
    columns: int
    rows: int
    scale: ScaleName
    scale_title: str
    levels: list[Level]
    latest: datetime | None = Field(description="The newest hour that has a map.")

    @classmethod
    def of(cls, region: Region, latest: datetime | None) -> Self:
        scale, cells = SCALES[region.scale], region.cells
        tops = [*scale.edges[: len(scale.levels) - 1], None]
        return cls(
            **dict(region),
            cell_degrees=cells.step_degrees,
            columns=cells.columns,
            rows=cells.rows,
            scale_title=scale.title,
            levels=[Level(name=n, up_to=top) for n, top in zip(scale.levels, tops, strict=True)],
            latest=latest,
        )


class Deployment(BaseModel):
    live: bool = Field(description="False in a replay or the demo, whose clock is their own.")
    stale_after_hours: int = STALE_AFTER_HOURS
    tiles: str = Field(description="The base map's address; empty for none.")
    tiles_credit: str
    regions: list[RegionInfo]


class GridEstimates(CellColumns, Edition):
    """A whole map. The columns are those of the inference topic."""

    region: str


class PointEstimate(Edition):
    """One cell. The fields are those of the inference topic, with these added."""

    region: str
    cell: int
    lat: float = Field(description="Of the cell's centre.")
    lon: float
    pm25: float
    low: float
    high: float
    mean: float
    level: int
    level_name: str
    level_probabilities: list[float]
    sources: dict[str, float] = Field(description="Those used, and each one's part of `pm25`.")
    sub_index: int | None = Field(description="From this hour's PM2.5 alone; null on eu-2024.")
    measured: bool
    evidence_age_hours: float
    stale: bool

    @classmethod
    def of(cls, region: Region, hour: HourMap, index: int) -> Self:
        values = {name: column[index].tolist() for name, column in hour.columns.items()}
        scale, cell = SCALES[hour.edition.scale], values.pop("cells")
        shares = zip(SOURCES, values["sources"], strict=True)
        values["sources"] = {name: part for name, part in shares if part or name == "prior"}
        lat, lon = region.cells.centre(cell)
        return cls(
            **dict(hour.edition),
            **values,
            region=region.name,
            cell=cell,
            lat=round(lat, 6),
            lon=round(lon, 6),
            level_name=scale.levels[values["level"] - 1],
            sub_index=scale.sub_index(values["pm25"]),
        )
