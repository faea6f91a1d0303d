"""The parameters that queries share, and their paging."""

import base64
import heapq
import re
from bisect import bisect
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Query
from pydantic import BaseModel, Field

from hazegrid.domain.boxes import Box
from hazegrid.domain.region import Region
from hazegrid.domain.scales import ScaleName
from hazegrid.http.server import Fault

Item = TypeVar("Item")

MOST_LISTED = 1000
MOST_SCANNED = 20_000  # stored items, past which a page ends early
WRITTEN_TIME = "ISO 8601; with no offset, in the region's zone."

Degrees = Annotated[float, Query(ge=-180, le=180, description="WGS84 degrees")]
RegionQuery = Annotated[str | None, Query(description="Needed only to choose among several.")]
ScaleQuery = Annotated[ScaleName | None, Query(description="By default, the region's own.")]
TimeQuery = Annotated[str | None, Query(description=f"{WRITTEN_TIME} By default, now.")]
StartQuery = Annotated[str | None, Query(description=f"The first hour. {WRITTEN_TIME}")]
EndQuery = Annotated[str | None, Query(description=f"The hour after the last. {WRITTEN_TIME}")]
AfterQuery = Annotated[str | None, Query(description="The `next` of the page before.")]
LimitQuery = Annotated[int, Query(ge=1, le=MOST_LISTED)]


FAULTS: dict[int | str, dict[str, Any]] = {
    status: {"model": Fault, "description": meaning}
    for status, meaning in {
        404: "There is no such region, place or map.",
        410: "The region is retired, and has only past hours.",
        422: "The query is faulty, or past a limit of size.",
        429: "Too many queries. See `Retry-After`.",
        503: "The server is busy, or its storage is away. See `Retry-After`.",
    }.items()
}


class Paged(BaseModel):
    next: str | None = Field(None, description="If more follows, ask again with this as `after`.")


async def _box(
    bbox: Annotated[str | None, Query(description="west,south,east,north")] = None,
) -> Box | None:
    try:
        return Box.parse(bbox) if bbox else None
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


BoxQuery = Annotated[Box | None, Depends(_box)]


def as_meant(written: str) -> str:
    """An offset's plus sign arrives as a space if it was left unescaped in the URL."""
    return written.replace(" ", "+") if "T" in written else written


def hour_named(region: Region, written: str, parameter: str = "time") -> int:
    """The hour that holds a written time."""
    try:
        return region.hour_written(as_meant(written))
    except ValueError as error:
        raise HTTPException(422, f"{parameter}: {error}") from None


def hours_named(region: Region, start: str | None, end: str | None, now: int, usual: int) -> range:
    """By default they end with the hour `now`, and number `usual`."""
    stop = hour_named(region, end, "end") if end else now + 1
    first = hour_named(region, start, "start") if start else stop - usual
    if end and first >= stop:
        raise HTTPException(422, "end must be at least an hour after start; it is not included")
    return range(first, stop)


def cursor(key: str | int) -> str:
    return base64.urlsafe_b64encode(str(key).encode()).decode().rstrip("=")


def key_of(after: str, read: Callable[[str], Item]) -> Item:
    try:
        return read(base64.b64decode(after + "=" * (-len(after) % 4), b"-_", True).decode())
    except (ValueError, OverflowError):
        raise HTTPException(422, "after is not the `next` of a page of this list") from None


def whole_number(key: str) -> int:
    """An hour or a cell, in a cursor."""
    if not re.fullmatch("[0-9]{1,7}", key):
        raise ValueError(key)
    return int(key)


def page_of(
    items: Iterable[Item], key: Callable[[Item], str], after: str | None, limit: int
) -> tuple[list[Item], str | None]:
    """A page starts past a key, not at a count, so that new items repeat or hide no others."""
    passed = key_of(after, str) if after else ""
    rest = sorted((item for item in items if key(item) > passed), key=key)
    return rest[:limit], cursor(key(rest[limit - 1])) if len(rest) > limit else None


def page_of_files(
    files: Mapping[str, Iterable[Item]],
    wanted: Callable[[Item], bool],
    key: Callable[[Item], str],
    after: str | None,
    limit: int,
) -> tuple[list[Item], str | None]:
    """As `page_of`, but it reads only the files that the page needs, and one at a time.

    `files` are in order, and each is read when it is iterated. Its own key is lower than all its
    items' keys, which may run on among the next file's, but no further.
    """
    passed, floors = key_of(after, str) if after else "", [*files]
    current = bisect(floors, passed) - 1
    page: list[Item] = []
    scanned = 0
    for number in range(max(current - 1, 0), len(floors)):
        if len(page) > limit and key(page[limit]) < floors[number]:
            break
        if scanned > MOST_SCANNED and number > current:
            if len(page := [item for item in page if key(item) < floors[number]]) > limit:
                break
            return page, cursor(floors[number])
        scanned += len(items := [*files[floors[number]]])
        page += (item for item in items if key(item) > passed and wanted(item))
        page = heapq.nsmallest(limit + 1, page, key)
        del items
    return page[:limit], cursor(key(page[limit - 1])) if len(page) > limit else None


def in_time_order(time: datetime, name: str) -> str:
    return f"{time:%FT%H:%MZ}/{name}"
