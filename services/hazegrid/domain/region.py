"""A region, which is the area of one city's map, and its numbering of hours."""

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
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import MAX_LON, Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.own_scale import OwnScale
from hazegrid.domain.places import MAX_PLACES, Place
from hazegrid.domain.scales import SCALES, Scale, ScaleName, scale_named
from hazegrid.i18n import SOURCE_LANGUAGE

MAX_CELLS = 250_000
MAX_KM_A_SIDE = 600  # in a larger box, cells are visibly not square
MAX_LATITUDE = 80
MAX_RUNS = 10_000  # limits a boundary's size, as every private message carries it
STALE_AFTER_HOURS = 3  # hourly means arrive up to two hours after their hour ends
MAX_STALE_AFTER_HOURS = 12
BLUR_PARTS = 5  # contributors' positions are rounded to at most 1/5 of the label radius
BIN_HOURS = 3  # people's reports are limited, and their events filed, in time bins of this length
EVENT_HOURS = 4  # for which an event takes reports, counting the hour in which it starts
HOUR = timedelta(hours=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

YEARS = range(1971, 2200)  # a time in any other year is taken for a mistake
MAPPED_RUNS = (
    "The boundary, as run lengths from cell 0: the number of cells outside it, "
    "then the number inside it, and so on. Null if the whole box is mapped."
)

# Names become store keys, message keys and URL segments.
NAME_PATTERN = r"^[^\W_][\w-]{0,63}$"
MAX_FILE_NAME_BYTES = 255


def slug(value: Any) -> Any:
    return "-".join(value.lower().split()) if isinstance(value, str) else value


RegionName = Annotated[str, Field(pattern=NAME_PATTERN), BeforeValidator(slug)]

_cells = lru_cache(maxsize=1024)(Cells)


def is_region_name(text: str) -> bool:
    """Whether the text matches `NAME_PATTERN`, and is short enough in UTF-8 to be a file name."""
    return bool(re.fullmatch(NAME_PATTERN, text)) and len(text.encode()) <= MAX_FILE_NAME_BYTES


def are_whole_days(hours: Array) -> Array:
    """Returns whether each duration in hours is one or more whole days.

    An hour more or less is allowed, for daylight saving.
    """
    return np.asarray((hours > 1) & ((hours + 1) % 24 <= 2))


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as Asia/Shanghai") from None


ZoneName = Annotated[str, AfterValidator(lambda name: parse_zone(name).key)]


def _language_tag(language: str) -> str:
    from hazegrid.i18n.tags import language_tag  # Babel is slow to import

    return language_tag(language)


LanguageTag = Annotated[str, Field(max_length=35), AfterValidator(_language_tag)]


class Region(BaseModel):
    """The settings of one city's map, as written in `city.toml`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: RegionName
    timezone: ZoneName = Field(description="The IANA time zone, for times without an offset.")
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] = Field(
        description="West, south, east and north, in WGS84 degrees."
    )
    scale: Annotated[ScaleName, BeforeValidator(slug)]
    cell_km: float = Field(1.0, ge=0.05, le=50)
    label_radius_km: float = Field(1.0, gt=0, le=50)
    hour_starts_at: int | None = Field(
        None,
        ge=0,
        lt=60,
        description="The UTC minute at which hours start. The default follows the time zone.",
    )
    fuser: bool = Field(
        True,
        description="If false, no weights are learned. The corrections from the forest, photos and "
        "low-cost sensors apply in full, and the others are ignored.",
    )
    stale_after_hours: int = Field(
        STALE_AFTER_HOURS,
        ge=STALE_AFTER_HOURS,
        le=MAX_STALE_AFTER_HOURS,
        description="An estimate is stale if its readings are more than this many hours old.",
        exclude_if=lambda hours: hours == STALE_AFTER_HOURS,  # so city folders keep their digests
    )
    simulated: bool = False
    mapped_runs: tuple[NonNegativeInt, ...] | None = Field(
        None, max_length=MAX_RUNS, description=MAPPED_RUNS
    )
    # The rest are left out when serialised, because a region travels in every private message.
    title: str | None = Field(None, pattern=r"\S", max_length=100, exclude=True)
    language: LanguageTag = Field(SOURCE_LANGUAGE, exclude=True)
    own_scale: OwnScale | None = Field(None, exclude=True)  # `scale` then holds its name
    alerts: tuple[Place, ...] = Field((), max_length=MAX_PLACES, exclude=True)
    # When the region's city folder was removed. Only the region's stored copy has this field.
    retired: SkipJsonSchema[datetime | None] = Field(None, exclude=True)

    @model_validator(mode="after")
    def _mappable_box(self) -> Self:
        west, south, east, north = self.bbox
        if max(abs(south), abs(north)) > MAX_LATITUDE:
            raise ValueError(
                f"bbox reaches past latitude {MAX_LATITUDE}; its order is west, south, east, north"
            )
        if max(abs(west), abs(east)) > 180 or west - east > 180:
            raise ValueError("bbox crosses the antimeridian; make one region for each side of it")
        if west >= east or south >= north:
            raise ValueError("bbox is empty; its order is west, south, east, north")
        width, height = self.cells.size_km
        if max(width, height) > MAX_KM_A_SIDE:
            raise ValueError(
                f"bbox is too large: {width:.0f} by {height:.0f} km, and the limit is "
                f"{MAX_KM_A_SIDE} km a side; split it into several regions"
            )
        if self.cells.count > MAX_CELLS:
            raise ValueError(
                f"bbox is too large: {self.cells.count:,} cells, and the limit is "
                f"{MAX_CELLS:,}; shrink it or raise cell_km"
            )
        if (runs := self.mapped_runs) and (sum(runs) != self.cells.count or not any(runs[1::2])):
            raise ValueError("mapped_runs should add up to the box's cells, and map some")
        return self

    @model_validator(mode="after")
    def _watchable_places(self) -> Self:
        seen = set()
        for place in self.alerts:
            try:
                if place.lat is not None and place.lon is not None:
                    locate([self], place.lat, place.lon, or_retired=True)
            except Refused as refused:
                raise ValueError(f"the alert for {place.name}: {refused.reason}") from None
            kind = place.above, place.hours, bool(place.chance), bool(place.district)
            if (key := (place.station or place.label, *kind)) in seen:
                threshold = f" above {place.above:g}" if place.above else ""
                raise ValueError(f"{place.station or place.label} has two alerts{threshold}")
            seen.add(key)
        return self

    @property
    def shown_name(self) -> str:
        """The city's name as people read it."""
        return self.title or " ".join(word.capitalize() for word in self.name.split("-"))

    def offers_scale(self, name: ScaleName) -> bool:
        """Whether a scale is a national one or the region's own."""
        return name in SCALES or name == self.scale

    def scale_details(self, name: ScaleName | None = None) -> Scale:
        """Returns a scale, by default the region's, with its levels' names, advice and colours."""
        own, name = self.own_scale, name or self.scale
        return own.scale if own and own.name == name else scale_named(name)

    @property
    def cells(self) -> Cells:
        return _cells(*self.bbox, self.cell_km)

    @property
    def mapped(self) -> Array:
        """The sorted numbers of the cells inside the boundary, which alone get estimates."""
        runs = self.mapped_runs or (0, self.cells.count)
        return np.flatnonzero(np.repeat(np.arange(len(runs)) % 2 == 1, runs))

    @property
    def retired_reason(self) -> str:
        """The message that refuses a request to a retired region. It is empty for a live region."""
        if not self.retired:
            return ""
        consequence = "it takes no records, and has maps only of past hours"
        return f"{self.name} was retired on {self.retired:%F}: {consequence}"

    def maps(self, cell: int) -> bool:
        """Whether a cell lies inside the region's boundary."""
        return not self.mapped_runs or bisect([*accumulate(self.mapped_runs)], cell) % 2 == 1

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def first_hour(self) -> datetime:
        """The start of hour number 0. Hours are numbered from the Unix epoch."""
        return _first_hour(self.timezone, self.hour_starts_at)

    @property
    def blur_parts(self) -> int:
        """The number of steps across a cell to which contributors' positions are rounded."""
        return math.ceil(BLUR_PARTS * self.cell_km / self.label_radius_km)

    def blurred(self, lat: float, lon: float) -> tuple[float, float]:
        """Rounds a contributor's position, for privacy, to a point in the same cell.

        The result is just precise enough to tell whether a photo was taken near a station.
        """
        parts = self.blur_parts
        (west, south, east, north), steps = self.cells.bounds, self.cells.step_degrees
        lon, lat = (
            origin + (math.floor((degrees - origin) / step * parts) + 0.5) * step / parts
            for degrees, origin, step in zip((lon, lat), (west, south), steps, strict=True)
        )
        return min(lat, north), min(lon, east, MAX_LON)

    def hour_of(self, time: datetime) -> int:
        """Returns the number of the hour that contains a time."""
        return (time - self.first_hour) // HOUR

    def parse_hour(self, text: str) -> int:
        """Returns the number of the hour that contains an ISO 8601 time. Raises `ValueError`."""
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError("write it in ISO 8601, such as 2025-03-01T08:00Z") from None
        if time.year not in YEARS:
            raise ValueError("the year is out of range")
        return self.hour_of(self.instant(time))

    def start_of(self, hour: int) -> datetime:
        """Returns the time, in UTC, at which a numbered hour starts."""
        return self.first_hour + hour * HOUR

    def time_bin(self, hour: int) -> range:
        """Returns the hours of the three-hour bin that contains `hour`.

        Each day's first bin starts at local midnight.
        """
        local = self.start_of(hour).astimezone(self.zone)
        start = local.replace(hour=local.hour - local.hour % BIN_HOURS, fold=0)
        return range(self.hour_of(start), self.hour_of(start + BIN_HOURS * HOUR))

    def instant(self, time: datetime) -> datetime:
        """Converts a time to UTC. A time without an offset is read in the region's zone."""
        return zoned_to_utc(self.zone, time)


@lru_cache(maxsize=1024)
def _first_hour(timezone: str, hour_starts_at: int | None) -> datetime:
    if hour_starts_at is not None:
        return EPOCH + timedelta(minutes=hour_starts_at)
    # The offset of one fixed date is used, so that hours stay aligned if the zone's rules change.
    offset = datetime(2025, 1, 1, tzinfo=ZoneInfo(timezone)).utcoffset() or timedelta()
    return EPOCH + -offset % HOUR


def zoned_to_utc(zone: tzinfo, time: datetime) -> datetime:
    """Converts a time to UTC, reading a time without an offset in `zone`.

    Raises `ValueError` if a change of the clocks makes such a time ambiguous or impossible.
    """
    if time.tzinfo is None:
        first, second = (time.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
        if first is not None and second is not None and first != second:
            issue = "happens twice" if first > second else "never happens"
            raise ValueError(f"{time} {issue} in {zone}, as the clocks change; give its UTC offset")
        time = time.replace(tzinfo=zone)
    return time.astimezone(UTC)


def locate(
    regions: Iterable[Region], lat: float, lon: float, or_retired: bool = False
) -> tuple[Region, int]:
    """Returns the region and the cell that contain a position, or raises `Refused`.

    Where regions overlap, a live one is preferred to a retired one, then a real one to a simulated
    one, then one whose box holds the position, and then the one with smaller cells. A retired
    region is returned only with `or_retired`.
    """

    def rank(region: Region) -> tuple[bool, bool, bool, float, str]:
        is_past_box = region.cells.km_outside(lat, lon) > 0
        return bool(region.retired), region.simulated, is_past_box, region.cell_km, region.name

    regions = sorted(regions, key=rank)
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
