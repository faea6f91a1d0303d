"""Numbers and times as people write them. A whole file settles what one cell leaves open."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from hazegrid.domain.faults import UserError

GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
DECIMAL = {mark: re.compile(rf"[+-]?[\d.,' ]*\{mark}\d+([eE][+-]?\d+)?") for mark in ".,"}
SPACED = re.compile(r"(?<=\d)[\s'](?=\d{3}\b)")
YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2\d{2,4}\b")
COMPACT = re.compile(r"\d{10}|\d{12}|\d{14}")


def plain_numbers(cells: Collection[str]) -> dict[str, str]:
    """Each cell with a decimal point and no grouping. What is no number stays as it is."""
    decimal = {
        mark: any(DECIMAL[mark].fullmatch(c) and not GROUPED[mark].fullmatch(c) for c in cells)
        for mark in ".,"
    }
    plain = {}
    for cell in cells:
        text = SPACED.sub("", cell.replace("−", "-"))
        if "," in text and "." in text:
            grouping = min(",.", key=text.rindex)
        elif GROUPED[","].fullmatch(text):
            if decimal[","] == decimal["."]:
                raise UserError(
                    f"{cell} could hold a decimal comma or a thousands separator; "
                    "save the numbers with a decimal point and no grouping"
                )
            grouping = "" if decimal[","] else ","
        else:
            grouping = "." * bool(
                decimal[","] and not decimal["."] and GROUPED["."].fullmatch(text)
            )
        plain[cell] = (text.replace(grouping, "") if grouping else text).replace(",", ".")
    return plain


def read_times(cells: Collection[str]) -> dict[str, datetime]:
    """The cells that are times. Those with no offset stay naive."""
    day_first = _day_first(cells)
    times = {cell: _read_time(cell, day_first) for cell in cells}
    return {cell: time for cell, time in times.items() if time and 1970 < time.year < 2200}


def _day_first(cells: Collection[str]) -> bool:
    dates = [match for cell in sorted(cells) if (match := YEAR_LAST.match(cell))]
    day = next((d.string for d in dates if 12 < int(d[1]) <= 31 or d[2] == "."), None)
    month = next((d.string for d in dates if 12 < int(d[3]) <= 31), None)
    if day and month:
        raise UserError(f"{day} has the day first and {month} the month; write dates as 2025-03-01")
    unsure = next((d.string for d in dates if int(d[1]) != int(d[3])), None)
    if unsure and not (day or month):
        raise UserError(f"{unsure} could have the day or the month first; write it as 2025-03-01")
    return bool(day)


def _read_time(cell: str, day_first: bool) -> datetime | None:
    if COMPACT.fullmatch(cell):
        cell = f"{cell[:8]}T{cell[8:]}"
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        pass
    # dateutil would read UTC+8 as POSIX does: eight hours behind.
    cell = re.sub(r"\s*(UTC|GMT)(?=[+-])", " ", cell)
    day_first = day_first and bool(YEAR_LAST.match(cell))
    try:
        # It fills a missing part from its default, so two defaults reveal a partial date.
        first, second = (
            parser.parse(cell, default=default, dayfirst=day_first, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
        )
    except (ValueError, OverflowError):
        return None
    return first if first == second else None


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset)) if offset else UTC
    if name:
        raise ValueError(f"{name} names several zones")  # CST is both Chicago and China
    return None
