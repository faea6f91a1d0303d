"""A log of measurements that may be repeated or corrected, and may arrive in any order."""

import math
from statistics import fmean

from pydantic import BaseModel

from hazegrid.domain.errors import Refused

Values = tuple[float | None, ...]

MAX_PER_HOUR = 120  # time stamps from one source
MAX_SOURCES = 2000  # in one hour
MAX_VERSIONS = 16  # remembered for one time stamp


class Measurement(BaseModel):
    """What one source measured at one time stamp, with all corrections applied."""

    values: Values
    issued: float  # the Unix time of the newest version
    seen: list[Values]  # the last few versions, by which a redelivery is recognised


class MeasurementLog(BaseModel):
    """Measurements by hour, then by source, then by second within the hour."""

    hours: dict[int, dict[str, dict[int, Measurement]]] = {}

    def add(
        self, hour: int, source: str, second: int, values: Values, issued: float | None, now: float
    ) -> bool:
        """Logs a version of a measurement, and returns whether any value changed.

        The newest version overwrites the values that it has, and an older one only fills gaps.
        `issued` and `now` are Unix times. Raises `Refused` if the hour is full.
        """
        sources = self.hours.setdefault(hour, {})
        if source not in sources and len(sources) == MAX_SOURCES:
            raise Refused("limit", f"an hour holds at most {MAX_SOURCES} sites")
        entries = sources.setdefault(source, {})
        if (entry := entries.get(second)) is None:
            if len(entries) == MAX_PER_HOUR:
                reason = f"a source may send {MAX_PER_HOUR} records an hour; send one-minute means"
                raise Refused("limit", reason)
            entries[second] = Measurement(values=values, issued=issued or now, seen=[values])
            return True
        # A version with no `issued_at` dates from its first arrival, so a redelivery cannot win.
        if values in entry.seen and (issued is None or issued <= entry.issued):
            return False
        issued, before = issued or max(now, entry.issued), entry.values
        older, newer = (before, values) if issued >= entry.issued else (values, before)
        entry.values = tuple(a if b is None else b for a, b in zip(older, newer, strict=True))
        entry.issued = max(issued, entry.issued)
        entry.seen = [*entry.seen, values][-MAX_VERSIONS:]
        return entry.values != before

    def restore(self, hour: int, means: dict[str, Values]) -> None:
        """Replaces an hour with its archived means, as one measurement from each source."""
        self.hours[hour] = {
            s: {0: Measurement(values=v, issued=0, seen=[])} for s, v in means.items()
        }

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: sources for kept, sources in self.hours.items() if kept >= hour}


def mean_values(entries: dict[int, Measurement]) -> list[float]:
    """Returns the mean of each value over one source's hour, or NaN if it was never measured."""
    columns = zip(*(entry.values for entry in entries.values()), strict=True)
    return [fmean([v for v in column if v is not None] or [math.nan]) for column in columns]
