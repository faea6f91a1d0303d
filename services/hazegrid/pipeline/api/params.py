"""The query parameters and error responses that the routes share."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query

from hazegrid.domain.boxes import Box
from hazegrid.domain.region import Region
from hazegrid.domain.scales import ScaleName
from hazegrid.http.server import Fault

MAX_LIMIT = 1000
ISO = "Use ISO 8601. A time without an offset is in the region's time zone."

Degrees = Annotated[float, Query(ge=-180, le=180, description="A coordinate in WGS84 degrees.")]
RegionName = Annotated[str | None, Query(description="The region's name, if there are several.")]
Scale = Annotated[ScaleName | None, Query(description="The default is the region's scale.")]
Language = Annotated[
    str | None, Query(max_length=35, description="The language of texts, such as `pl`.")
]
Time = Annotated[str | None, Query(description=f"The hour; the default is now. {ISO}")]
Start = Annotated[str | None, Query(description=f"The first hour to include. {ISO}")]
End = Annotated[str | None, Query(description=f"The first hour to exclude. {ISO}")]
After = Annotated[str | None, Query(description="The `next` value of the previous page.")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT, description="The most items on a page.")]


ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": Fault, "description": meaning}
    for status, meaning in {
        404: "There is no such region, place or map.",
        410: "The region is retired, so only its past hours can be asked for.",
        422: "The query is invalid, or asks for too much data.",
        429: "You have sent too many queries. Wait for the time in `Retry-After`.",
        503: "The server is busy, or cannot reach its storage. See `Retry-After`.",
    }.items()
}


BoxText = Annotated[str | None, Query(description="A box in degrees: west,south,east,north.")]


async def _box(bbox: BoxText = None) -> Box | None:
    try:
        return Box.parse(bbox) if bbox else None
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


Bbox = Annotated[Box | None, Depends(_box)]


def inside(box: Box | None) -> Callable[[Any], bool]:
    """Returns a filter for items that have a `lat` and a `lon`. With no box, every item passes."""
    return lambda item: not box or box.contains(item.lat, item.lon)


def check_scale(region: Region, scale: ScaleName | None) -> None:
    if scale and not region.offers_scale(scale):
        raise HTTPException(422, f"scale: {scale} is not a scale of {region.name}")


def restore_plus(text: str) -> str:
    """Restores the plus sign of a time's UTC offset, which becomes a space unless URL-encoded."""
    return text.replace(" ", "+") if "T" in text else text


def parse_hour(region: Region, text: str, parameter: str = "time") -> int:
    """Returns the number of the hour that contains a time. A bad time gives status 422."""
    try:
        return region.parse_hour(restore_plus(text))
    except ValueError as error:
        raise HTTPException(422, f"{parameter}: {error}") from None


def parse_period(region: Region, start: str | None, end: str | None, now: int, usual: int) -> range:
    """Returns the numbers of the hours from `start` up to, but not including, `end`.

    Without `end`, the period's last hour is `now`. Without `start`, the period is `usual` hours
    long.
    """
    stop = parse_hour(region, end, "end") if end else now + 1
    first = parse_hour(region, start, "start") if start else stop - usual
    if end and first >= stop:
        raise HTTPException(422, "end must be at least an hour after start; it is not included")
    return range(first, stop)
