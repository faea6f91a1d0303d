"""A region: the box, zone and scale of one city's map, and how it counts hours."""

import math
import re
from bisect import bisect
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import accumulate
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.places import MOST_PLACES, Place
from hazegrid.domain.scales import ScaleName

MOST_CELLS = 250_000
MOST_KM_A_SIDE = 600  # beyond this, cells are visibly not square
MOST_LATITUDE = 80
MOST_RUNS = 10_000  # of a boundary, which travels in every private message
STALE_AFTER_HOURS = 3  # hourly means arrive up to two hours after their hour ends
MOST_STALE_AFTER_HOURS = 12
BLUR_PARTS = 5  # of the label radius
BIN_HOURS = 3
HOUR = timedelta(hours=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

YEARS = range(1971, 2200)  # a time outside them is a slip
MAPPED_RUNS = (
    "With a boundary: how many cells in a row lie outside it, then inside, and so on, from cell 0."
)

# Names become store keys, message keys and URL segments.
NAME_PATTERN = r"^[^\W_][\w-]{0,63}$"


def _any_case(value: Any) -> Any:
    return "-".join(value.lower().split()) if isinstance(value, str) else value


RegionName = Annotated[str, Field(pattern=NAME_PATTERN), BeforeValidator(_any_case)]

_cells = lru_cache(maxsize=1024)(Cells)


def is_region_name(text: str) -> bool:
    """It must also fit in a file's name, which 64 characters of four bytes do not."""
    return bool(re.fullmatch(NAME_PATTERN, text)) and len(text.encode()) < 256


def are_whole_days(hours: Array) -> Array:
    """Give or take an hour, as the clocks may change."""
    return np.asarray((hours > 1) & ((hours + 1) % 24 <= 2))


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as Asia/Shanghai") from None


class Region(BaseModel):
    """The content of `city.toml`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: RegionName
    timezone: str = Field(description="An IANA zone, for times that carry no offset.")
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] = Field(
        description="West, south, east and north, in WGS84 degrees."
    )
    scale: Annotated[ScaleName, BeforeValidator(_any_case)]
    cell_km: float = Field(1.0, ge=0.05, le=50)
    label_radius_km: float = Field(1.0, gt=0, le=50)
    hour_starts_at: int | None = Field(
        None, ge=0, lt=60, description="The UTC minute; by default, that of the zone's own hours."
    )
    fuser: bool = Field(True, description="If false, the map is the forest's word alone.")
    stale_after_hours: int = Field(
        STALE_AFTER_HOURS,
        ge=STALE_AFTER_HOURS,
        le=MOST_STALE_AFTER_HOURS,
        description="Estimates from older readings are marked stale.",
        exclude_if=lambda hours: hours == STALE_AFTER_HOURS,  # which keeps folders' digests
    )
    simulated: bool = False
    mapped_runs: tuple[NonNegativeInt, ...] | None = Field(
        None, max_length=MOST_RUNS, description=MAPPED_RUNS
    )
    # Left out when serialised, because a region travels in every private message.
    alerts: tuple[Place, ...] = Field((), max_length=MOST_PLACES, exclude=True)
    # Only in the store: when the last city folder of this name went.
    retired: SkipJsonSchema[datetime | None] = Field(None, exclude=True)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        zone_named(name)
        return name

    @model_validator(mode="after")
    def _mappable_box(self) -> Self:
        west, south, east, north = self.bbox
        if max(abs(south), abs(north)) > MOST_LATITUDE:
            raise ValueError(
                f"bbox reaches past latitude {MOST_LATITUDE}; its order is west, south, east, north"
            )
        if max(abs(west), abs(east)) > 180 or west - east > 180:
            raise ValueError("bbox crosses the antimeridian; make one region for each side of it")
        if west >= east or south >= north:
            raise ValueError("bbox is empty; its order is west, south, east, north")
        width, height = self.cells.size_km
        if max(width, height) > MOST_KM_A_SIDE:
            raise ValueError(
                f"bbox is too large: {width:.0f} by {height:.0f} km, and the limit is "
                f"{MOST_KM_A_SIDE} km a side; split it into several regions"
            )
        if self.cells.count > MOST_CELLS:
            raise ValueError(
                f"bbox is too large: {self.cells.count:,} cells, and the limit is "
                f"{MOST_CELLS:,}; shrink it or raise cell_km"
            )
        if (runs := self.mapped_runs) and (sum(runs) != self.cells.count or not any(runs[1::2])):
            raise ValueError("mapped_runs should add up to the box's cells, and map some")
        return self

    @model_validator(mode="after")
    def _watchable_places(self) -> Self:
        seen = set()
        for place in self.alerts:
            try:
                locate([self], place.lat, place.lon)
            except Refused as refused:
                raise ValueError(f"the alert for {place.name}: {refused.reason}") from None
            if (place.name, place.above) in seen:
                raise ValueError(f"{place.name} has two alerts above {place.above:g}")
            seen.add((place.name, place.above))
        return self

    @property
    def cells(self) -> Cells:
        return _cells(*self.bbox, self.cell_km)

    @property
    def mapped(self) -> Array:
        """The numbers of the cells that get estimates, in order."""
        runs = self.mapped_runs or (0, self.cells.count)
        return np.flatnonzero(np.repeat(np.arange(len(runs)) % 2 == 1, runs))

    @property
    def why_retired(self) -> str:
        """The reason to give for a refusal; empty if it is not retired."""
        consequence = "it takes no records, and has maps only of past hours"
        return (
            f"{self.name} was retired on {self.retired:%F}: {consequence}" if self.retired else ""
        )

    def maps(self, cell: int) -> bool:
        return not self.mapped_runs or bisect([*accumulate(self.mapped_runs)], cell) % 2 == 1

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def first_hour(self) -> datetime:
        """The start of hour 0."""
        if self.hour_starts_at is not None:
            return EPOCH + timedelta(minutes=self.hour_starts_at)
        # One fixed date, so that hours keep their length whatever the zone does later.
        offset = self.zone.utcoffset(datetime(2025, 1, 1, tzinfo=self.zone)) or timedelta()
        return EPOCH + -offset % HOUR

    def blurred(self, lat: float, lon: float) -> tuple[float, float]:
        """A contributor's position, no finer than labelling needs, and still in the same cell."""
        parts = math.ceil(BLUR_PARTS * self.cell_km / self.label_radius_km)
        (west, south, east, north), steps = self.bbox, self.cells.step_degrees
        lon, lat = (
            origin + (math.floor((degrees - origin) / step * parts) + 0.5) * step / parts
            for degrees, origin, step in zip((lon, lat), (west, south), steps, strict=True)
        )
        return min(lat, north), min(lon, east)

    def hour_of(self, time: datetime) -> int:
        return (time - self.first_hour) // HOUR

    def hour_written(self, written: str) -> int:
        """The hour that holds a time which a user wrote."""
        try:
            time = datetime.fromisoformat(written)
        except ValueError:
            raise ValueError("write it in ISO 8601, such as 2025-03-01T08:00Z") from None
        if time.year not in YEARS:
            raise ValueError("the year is out of range")
        return self.hour_of(self.instant(time))

    def start_of(self, hour: int) -> datetime:
        return self.first_hour + hour * HOUR

    def time_bin(self, hour: int) -> range:
        """The hours of the local day's eighth that this one falls in."""
        local = self.start_of(hour).astimezone(self.zone)
        start = local.replace(hour=local.hour - local.hour % BIN_HOURS, fold=0)
        return range(self.hour_of(start), self.hour_of(start + BIN_HOURS * HOUR))

    def instant(self, time: datetime) -> datetime:
        """In UTC. A time with no offset is read on the region's clocks, if they show it once."""
        return instant_in(self.zone, time)


def instant_in(zone: tzinfo, time: datetime) -> datetime:
    if time.tzinfo is None:
        first, second = (time.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
        if first is not None and second is not None and first != second:
            fault = "happens twice" if first > second else "never happens"
            raise ValueError(f"{time} {fault} in {zone}, as the clocks change; give its UTC offset")
        time = time.replace(tzinfo=zone)
    return time.astimezone(UTC)


def locate(
    regions: Iterable[Region], lat: float, lon: float, or_retired: bool = False
) -> tuple[Region, int]:
    """The region and cell of a position.

    Where maps overlap, a live one wins, then a real one, and then the finer.
    """
    regions = sorted(regions, key=lambda r: (bool(r.retired), r.simulated, r.cell_km, r.name))
    swapped = any(region.cells.at(lon, lat) is not None for region in regions)
    hint = " Its latitude and longitude look swapped." if swapped else ""
    for region in regions:
        if (cell := region.cells.at(lat, lon)) is not None:
            if not region.maps(cell):
                hint = f" It lies outside the boundary of {region.name}."
            elif region.retired and not or_retired:
                hint = f" The map of {region.name} was retired on {region.retired:%F}."
            else:
                return region, cell
    raise Refused("outside-region", f"No map covers this place.{hint}")
