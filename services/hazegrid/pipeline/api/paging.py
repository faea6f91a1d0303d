"""Keyset pagination: a page starts after the key of the previous page's last item.

Unlike an offset, a key stays valid when items are added, so the later pages do not shift.
"""

import base64
import heapq
import re
from bisect import bisect
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import TypeVar

from fastapi import HTTPException
from pydantic import BaseModel, Field

Item = TypeVar("Item")

MAX_SCANNED = 20_000  # a page ends early once this many stored items have been read for it


class Paged(BaseModel):
    """A response that may be one page of a longer list."""

    next: str | None = Field(None, description="If set, send it as `after` for the next page.")


def cursor(key: str | int) -> str:
    """Encodes a key as the opaque `next` value of a page."""
    return base64.urlsafe_b64encode(str(key).encode()).decode().rstrip("=")


def decode_cursor(after: str, parse: Callable[[str], Item]) -> Item:
    """Returns the parsed key of a cursor. An invalid cursor gives status 422."""
    try:
        return parse(base64.b64decode(after + "=" * (-len(after) % 4), b"-_", True).decode())
    except (ValueError, OverflowError):
        raise HTTPException(422, "after is not the `next` of a page of this list") from None


def whole_number(key: str) -> int:
    """Parses the hour number or cell number in a cursor, or raises `ValueError`."""
    if not re.fullmatch("[0-9]{1,7}", key):
        raise ValueError(key)
    return int(key)


def page_of(
    items: Iterable[Item], key: Callable[[Item], str], after: str | None, limit: int
) -> tuple[list[Item], str | None]:
    """Returns the page that follows the cursor `after`, and the next cursor if there is more."""
    return page_of_files({"": items}, lambda _: True, key, after, limit)


def page_of_files(
    files: Mapping[str, Iterable[Item]],
    wanted: Callable[[Item], bool],
    key: Callable[[Item], str],
    after: str | None,
    limit: int,
) -> tuple[list[Item], str | None]:
    """Returns a page of the `wanted` items in several files, and the next cursor if there is more.

    Each file is read when it is iterated, and only the files that the page needs are read.
    `files` must be sorted by their keys, and a file's key must be lower than the keys of all its
    items. A file's items may sort among those of the next file, but not of any later one.
    """
    passed, floors = decode_cursor(after, str) if after else "", [*files]
    current = bisect(floors, passed) - 1
    page: list[Item] = []
    scanned = 0
    for number in range(max(current - 1, 0), len(floors)):
        if len(page) > limit and key(page[limit]) < floors[number]:
            break
        if scanned > MAX_SCANNED and number > current:
            if len(page := [item for item in page if key(item) < floors[number]]) > limit:
                break
            return page, cursor(floors[number])
        scanned += len(items := [*files[floors[number]]])
        page += (item for item in items if key(item) > passed and wanted(item))
        page = heapq.nsmallest(limit + 1, page, key)
        del items  # before the next file is read
    return page[:limit], cursor(key(page[limit - 1])) if len(page) > limit else None


def in_time_order(time: datetime, name: str) -> str:
    """Returns a key that sorts by time, and then by name."""
    return f"{time:%FT%H:%MZ}/{name}"
