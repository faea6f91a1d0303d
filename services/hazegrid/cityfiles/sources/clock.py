"""A source's times, as instants."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.sources.frames import Faults, read_each
from hazegrid.cityfiles.sources.headers import Header
from hazegrid.cityfiles.sources.kinds import READINGS, TIME_PARTS, WEATHER
from hazegrid.cityfiles.sources.remarks import check_hour_ending, remarked_zone
from hazegrid.cityfiles.tables.headings import Heading
from hazegrid.cityfiles.tables.sheet import Block, Sheet, tidy
from hazegrid.cityfiles.tables.times import Stamp, ends_its_period, offset_in, read_offset
from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import HOUR, instant_in

CACHED_TIMES = 15 * 8766  # a file may list years of hours for one station after another
JOINT = "\x1f"  # no cell holds it, and it counts as white space
SERIES = ("station_id", "device_id", "lat", "lon", "parameter")  # together they name one
SERIAL = re.compile(r"\d{5}([.,]\d+)?")  # from 1900 or from 1904: nothing says which
CLOCK_TIME = re.compile(
    r"(?i)\d\d?(:\d\d){0,2}(\.\d+)?\s*([ap]\.?m\.?|z|[+-]\d{4}|[-+\u2013~] ?\d\d?:\d\d)?"
)
MIDNIGHT = datetime.min.time()


def standard_offset(zone: tzinfo) -> timedelta:
    offsets = (datetime(2025, month, 1, tzinfo=zone).utcoffset() for month in (1, 7))
    return min(offset or timedelta() for offset in offsets)


def _has_clock(stamp: Stamp) -> bool:
    """Whether it cannot be a mere date."""
    return stamp.time.time() != MIDNIGHT or stamp.ends_a_day or bool(stamp.time.tzinfo)


class Clock:
    def __init__(self, sheet: Sheet, header: Header, zone: tzinfo) -> None:
        self._sheet, self._header, self._kind = sheet, header, header.kind
        declared = header.declared
        self._parts = [part for part in TIME_PARTS if part in sheet.headings]
        self._zone, self.hour_ending = zone, declared.hour_ending
        for part in [*self._parts[::-1], *{"since"} & {*sheet.headings}]:
            self._heed(sheet.headings[part], declared)
        self._is_in_citys_zone = self._zone is zone
        if self._kind is READINGS and self.hour_ending is None:
            check_hour_ending(sheet, header)
        self._latest = datetime.now(UTC) + HOUR
        self._instant = lru_cache(CACHED_TIMES)(self._row_instant)
        self._saw_an_hour = self._saw_midnight = False

    def times(self, block: Block) -> tuple[Array, Faults]:
        """When each row's period starts."""
        seconds, faults = self._stamped(block)
        if self.hour_ending:
            seconds -= [self._periods[series] for series in self._series(block)]
        return seconds, faults

    def other(self, column: str, cell: str) -> float | None:
        if text := tidy(column, cell):
            return instant_in(self._zone, self._whole(column, text).time).timestamp()
        return None

    def check_hourly(self) -> None:
        """Once all is read."""
        # A workbook's dates come with the time 00:00.
        few_times = self._instant.cache_info().currsize < 3
        saw_an_hour = self._saw_an_hour or (self._saw_midnight and few_times)
        if self._kind is READINGS and not saw_an_hour:
            raise UserError(
                f"{self._sheet.name} has no time of day: give times as 2025-03-01 08:00, "
                "or in an hour column. Daily means cannot be used"
            )

    def _heed(self, heading: Heading, declared: Declared) -> None:
        """A heading may say which clock it is on."""
        if ends_its_period(heading):
            self.hour_ending = self.hour_ending is not False
        try:
            if declared.utc_offset:
                self._zone = read_offset(declared.utc_offset)
            elif heading.note.upper() == "LST":  # local standard time
                self._zone = timezone(standard_offset(self._zone))
            else:
                self._zone = offset_in(heading) or self._zone
        except ValueError as error:
            raise UserError(f"{self._sheet.name}: {error}; declare its UTC offset") from None

    def _cells(self, block: Block) -> list[str]:
        """Each row's parts, joined."""
        columns = (block.columns[self._sheet.headings[part].position] for part in self._parts)
        return [*map(JOINT.join, zip(*columns, strict=True))]

    def _series(self, block: Block) -> Sequence[tuple[str, ...]]:
        headings = self._sheet.headings
        columns = [block.columns[headings[name].position] for name in SERIES if name in headings]
        return [*zip(*columns, strict=True)] or [()] * len(block.lines)

    def _stamped(self, block: Block) -> tuple[Array, Faults]:
        seconds, faults = read_each(self._cells(block), self._instant)
        for row in [row for row, reason in faults.items() if "happens twice" in reason]:
            if second := self._repeated_hours.get(block.lines[row]):
                seconds[row] = second
                del faults[row]
        return seconds, faults

    def _row_instant(self, cells: str) -> float:
        stamp = self._stamp(cells)
        self._saw_an_hour |= _has_clock(stamp)
        self._saw_midnight |= not stamp.is_bare
        if stamp.is_bare and self._kind not in (READINGS, WEATHER):
            raise ValueError(f"time is {tidy('time', cells)[:40]!r}: give the time of day too")
        if stamp.ends_a_day and self.hour_ending is None and self._kind is READINGS:
            raise UserError(
                f"{self._sheet.name}: {tidy('time', cells)[:40]} suggests that each time is the "
                "end of its hour; declare that the source is hour-ending, or that it is not"
            )
        if (time := instant_in(self._zone, stamp.time)) > self._latest:
            raise ValueError(f"{time:%FT%H:%MZ} is in the future")
        if stamp.time.tzinfo is None and (remarked := self._remarked_zone):
            words, zone = remarked
            if stamp.time.replace(tzinfo=zone).timestamp() != time.timestamp():
                raise UserError(
                    f"{self._sheet.name} speaks of {words}, which is not the clock of "
                    f"{self._zone}: declare its UTC offset, or remove those words"
                )
        return time.timestamp()

    def _stamp(self, cells: str) -> Stamp:
        """From one column, or from a date and a time of day in several."""
        written = zip(self._parts, cells.split(JOINT, len(self._parts) - 1), strict=True)
        parts = {part: tidy(part, cell) for part, cell in written}
        whole = {part: re.sub(r"[.,]0+$", "", text) for part, text in parts.items()}
        clock = whole.get("hour", "")
        if "time" in parts and not CLOCK_TIME.fullmatch(parts["time"]):
            dated, date = "time", parts["time"]
        else:
            dated, clock = "date", whole.get("time", clock)
            named = [whole.get(part, "") for part in ("year", "month", "day")]
            date = parts.get("date") or ("-".join(named) if all(named) else parts.get("time", ""))
        stamp = self._whole("time", date)
        if _has_clock(stamp) or (clock and not stamp.is_bare and dated in self._with_clocks):
            return stamp
        if not clock:
            if stamp.is_bare and "hour" in parts:
                raise ValueError("hour is missing")
            return stamp
        if clock.isdigit():
            hour, minute = (clock[:-2], clock[-2:]) if clock[2:] else (clock, whole.get("minute"))
            clock = f"{hour}:{minute or 0:0>2}"
        elif not CLOCK_TIME.fullmatch(clock):
            raise ValueError(f"hour is {clock[:40]!r}: write it as 8 or 08:00")
        return self._whole("time", f"{stamp.time:%F} {clock}")

    def _whole(self, column: str, text: str) -> Stamp:
        if not text:
            raise ValueError(f"{column} is missing")
        if not (stamp := self._sheet.stamp(text)):
            serial = ", a spreadsheet's day number" if SERIAL.fullmatch(text) else ""
            raise ValueError(f"{column} is {text[:40]!r}{serial}: write it as 2025-03-01 08:00")
        return stamp

    @cached_property
    def _remarked_zone(self) -> tuple[str, tzinfo] | None:
        return remarked_zone(self._sheet, self._header) if self._is_in_citys_zone else None

    @cached_property
    def _with_clocks(self) -> set[str]:
        """The columns whose 00:00 is midnight, and no date that awaits its hour."""
        block, headings = next(self._sheet.blocks()), self._sheet.headings
        return {
            part
            for part in {"time", "date"} & {*headings}
            for cell in {*block.columns[headings[part].position]}
            if (stamp := self._sheet.stamp(tidy(part, cell))) and _has_clock(stamp)
        }

    @cached_property
    def _repeated_hours(self) -> dict[int, float]:
        """By line. A series that lists the repeated hour twice has given both, in order."""
        lines: dict[tuple[Any, str], list[int]] = defaultdict(list)
        trend = 0.0
        for block in self._sheet.blocks():
            cells, series = self._cells(block), self._series(block)
            seconds, faults = read_each(cells, self._instant)
            trend += np.sign(np.diff(seconds[~np.isnan(seconds)])).sum()
            for row in (row for row, reason in faults.items() if "happens twice" in reason):
                lines[series[row], cells[row]].append(block.lines[row])
        return {
            line: self._stamp(written).time.replace(tzinfo=self._zone, fold=fold).timestamp()
            for (_, written), pair in lines.items()
            if len(pair) == 2
            for fold, line in enumerate(pair[::-1] if trend < 0 else pair)
        }

    @cached_property
    def _periods(self) -> dict[tuple[str, ...], int]:
        """Seconds, by series: the longest part of an hour that fits between all its stamps."""
        periods: dict[tuple[str, ...], int] = defaultdict(lambda: 3600)
        last: dict[tuple[str, ...], int] = {}
        for block in self._sheet.blocks():
            for series, second in zip(self._series(block), self._stamped(block)[0], strict=True):
                if second == second:
                    # One stamped 12:59 is of the hour that it lies in.
                    before = last.setdefault(series, int(second) if second % 900 == 0 else 0)
                    periods[series] = math.gcd(periods[series], int(second) - before)
        return periods
