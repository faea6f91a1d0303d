"""Measurements that may be repeated or corrected, and delivered in any order."""

import math
from statistics import fmean

from pydantic import BaseModel

from hazegrid.domain.errors import Refused

Values = tuple[float | None, ...]

MOST_AN_HOUR = 120  # time stamps from one source
MOST_SOURCES = 2000  # in one hour
MOST_VERSIONS = 16  # remembered for one time stamp


class Entry(BaseModel):
    values: Values
    issued: float
    seen: list[Values]


class Ledger(BaseModel):
    """Entries by hour, by source, and by second within the hour."""

    hours: dict[int, dict[str, dict[int, Entry]]] = {}

    def add(
        self, hour: int, source: str, second: int, values: Values, issued: float | None, now: float
    ) -> bool:
        """The latest issue wins, value by value. Returns whether anything changed."""
        sources = self.hours.setdefault(hour, {})
        if source not in sources and len(sources) == MOST_SOURCES:
            raise Refused("limit", f"an hour holds at most {MOST_SOURCES} sites")
        entries = sources.setdefault(source, {})
        entry = entries.get(second)
        if entry is None:
            if len(entries) == MOST_AN_HOUR:
                raise Refused(
                    "limit",
                    f"a source may send {MOST_AN_HOUR} records an hour; send one-minute means",
                )
            entries[second] = Entry(values=values, issued=issued or now, seen=[values])
            return True
        # With no `issued_at`, a version dates from its first arrival, so it cannot come back.
        if values in entry.seen and (issued is None or issued <= entry.issued):
            return False
        issued, before = issued or max(now, entry.issued), entry.values
        older, newer = (before, values) if issued >= entry.issued else (values, before)
        entry.values = tuple(a if b is None else b for a, b in zip(older, newer, strict=True))
        entry.issued = max(issued, entry.issued)
        entry.seen = [*entry.seen, values][-MOST_VERSIONS:]
        return entry.values != before

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: sources for kept, sources in self.hours.items() if kept >= hour}


def mean_values(entries: dict[int, Entry]) -> list[float]:
    columns = zip(*(entry.values for entry in entries.values()), strict=True)
    return [fmean([v for v in column if v is not None] or [math.nan]) for column in columns]
