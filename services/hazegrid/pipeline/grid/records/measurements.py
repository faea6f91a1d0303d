"""A log of measurements that may be repeated or corrected, and may arrive in any order.

An hour's measurements are held in arrays. Each one is kept, and not just the hour's running mean,
because a repeat must be recognised and a correction must replace the value that it corrects.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, field_serializer

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import Refused
from hazegrid.formats.arrays import pack_floats, unpack_floats
from hazegrid.storage.readings.hours import Values, nan_to_none

MAX_PER_HOUR = 120  # time stamps from one source
MAX_VERSIONS = 16  # remembered for one time stamp
MAX_STORED_NUMBERS = 10**8  # in one hour; only a damaged log has more
SECOND_BITS = 12  # a measurement's key is its source's number, followed by its second in the hour
LEADING_COLUMNS = 3  # the source, the second and the time of issue come before the stored values


class Measurement(NamedTuple):
    """What one source measured at one time stamp, with all corrections applied."""

    values: Values
    issued: float  # the Unix time of the newest version


class MeasurementTable(NamedTuple):
    """One hour's measurements, sorted by source and then by time."""

    keys: Array
    issued: Array
    values: Array  # [column, measurement]; NaN if not measured

    @property
    def sources(self) -> Array:
        return self.keys >> SECOND_BITS

    @property
    def seconds(self) -> Array:
        return np.asarray(self.keys & (2**SECOND_BITS - 1))

    def only(self, rows: Array) -> "MeasurementTable":
        return MeasurementTable(*(each[..., rows] for each in self))

    def by_source(self) -> tuple[Array, Array]:
        """Returns the distinct sources, and the index at which each one's measurements start."""
        starts = np.flatnonzero(np.diff(sources := self.sources, prepend=-1))
        return sources[starts], starts

    def means(self) -> tuple[Array, Array]:
        """Returns the distinct sources, and their means as [source, column]."""
        sources, starts = self.by_source()
        return sources, run_means(self.values, starts).T


class UnpackedHour:
    """The decompressed measurements of one hour. New ones wait in a dict until `table` is read."""

    def __init__(self, table: MeasurementTable) -> None:
        self._table, self.changed = table, False
        self._waiting: dict[int, Measurement] = {}
        self.counts = Counter(table.sources.tolist())  # of measurements, by source

    def get(self, key: int) -> Measurement | None:
        if key in self._waiting or key >> SECOND_BITS not in self.counts:
            return self._waiting.get(key)
        keys, issued, values = self._table
        if (row := keys.searchsorted(key)) == len(keys) or keys[row] != key:
            return None
        return Measurement(nan_to_none(values[:, row].tolist()), float(issued[row]))

    def put(self, key: int, measurement: Measurement) -> None:
        self._waiting[key], self.changed = measurement, True

    def remove(self, sources: Collection[int]) -> None:
        table, self.changed = self.table, True
        self._table = table.only(~np.isin(table.sources, [*sources]))
        self.counts = Counter(self._table.sources.tolist())

    @property
    def table(self) -> MeasurementTable:
        if self._waiting:
            values, issued = zip(*self._waiting.values(), strict=True)
            new = np.array([*self._waiting]), np.array(issued), np.array(values, float).T
            both = (np.concatenate(pair, axis=-1) for pair in zip(new, self._table, strict=True))
            table = MeasurementTable(*both)
            # Of two rows with the same key, this keeps the first, which is the new one.
            self._table, self._waiting = table.only(np.unique(table.keys, True)[1]), {}
        return self._table


class HourLog(BaseModel):
    """One hour's measurements, which are decompressed when they are first needed."""

    columns: int  # of values
    packed: str = ""  # [column, measurement], from `pack_floats`; see `update_packed`
    # By key, the last few versions of each measurement that has had more than one. A redelivery is
    # recognised by them.
    versions: dict[int, list[Values]] = {}

    @cached_property
    def unpacked(self) -> UnpackedHour:
        numbers = unpack_floats(self.packed, MAX_STORED_NUMBERS) if self.packed else np.zeros(0)
        numbers = numbers.reshape(LEADING_COLUMNS + self.columns, -1)
        sources, seconds = numbers[:2].astype(np.int64)
        keys = sources << SECOND_BITS | seconds
        return UnpackedHour(MeasurementTable(keys, numbers[2], numbers[LEADING_COLUMNS:]))

    def update_packed(self) -> str:
        """Updates and returns `packed`, which stays the same object until the next change."""
        if "unpacked" in vars(self) and self.unpacked.changed:
            table, self.unpacked.changed = self.unpacked.table, False
            rows = [table.sources, table.seconds, table.issued, table.values]
            self.packed = pack_floats(np.vstack(rows))
        return self.packed

    def compress(self) -> None:
        """Frees the decompressed measurements."""
        self.update_packed()
        vars(self).pop("unpacked", None)

    @field_serializer("packed")
    def _up_to_date(self, _: str) -> str:
        return self.update_packed()

    def add(
        self, source: int, second: int, values: Values, issued: float | None, now: float
    ) -> bool:
        """Logs a version of a measurement, and returns whether any value changed.

        The newest version overwrites the values that it has, and an older one only fills gaps.
        `issued` and `now` are Unix times. Raises `Refused` if the source's hour is full.
        """
        hour, key = self.unpacked, source << SECOND_BITS | second
        if (before := hour.get(key)) is None:
            if (count := hour.counts.get(source, 0)) == MAX_PER_HOUR:
                reason = f"a source may send {MAX_PER_HOUR} records an hour; send one-minute means"
                raise Refused("limit", reason)
            hour.put(key, Measurement(values, issued or now))
            hour.counts[source] = count + 1
            return True
        # A version with no `issued_at` dates from its first arrival, so a redelivery cannot win.
        seen = self.versions.get(key, [before.values])
        if values in seen and (issued is None or issued <= before.issued):
            return False
        issued = issued or max(now, before.issued)
        older, newer = (
            (before.values, values) if issued >= before.issued else (values, before.values)
        )
        merged = tuple(a if b is None else b for a, b in zip(older, newer, strict=True))
        hour.put(key, Measurement(merged, max(issued, before.issued)))
        if seen != [values]:
            self.versions[key] = [*seen, values][-MAX_VERSIONS:]
        return merged != before.values


class MeasurementLog(BaseModel):
    """Measurements by hour. A source is a number, and all measurements have the same columns."""

    hours: dict[int, HourLog] = {}

    def add(
        self, hour: int, source: int, second: int, values: Values, issued: float | None, now: float
    ) -> bool:
        """Logs a version of a measurement, as `HourLog.add` does."""
        if (log := self.hours.get(hour)) is None:
            log = self.hours[hour] = HourLog(columns=len(values))
        return log.add(source, second, values, issued, now)

    def table(self, hour: int) -> MeasurementTable | None:
        """Returns an hour's measurements, or None if it has none."""
        return log.unpacked.table if (log := self.hours.get(hour)) and log.unpacked.counts else None

    def restore(self, hour: int, columns: int, means: dict[int, Values]) -> None:
        """Replaces an hour with its archived means, as one measurement from each source."""
        self.hours[hour] = log = HourLog(columns=columns)
        for source, values in means.items():
            log.add(source, 0, values, issued=None, now=0)

    def remove(self, hour: int, sources: Collection[int]) -> None:
        """Removes all that these sources measured in an hour."""
        if not (log := self.hours.get(hour)):
            return
        if log.unpacked.counts.keys() & sources:
            log.unpacked.remove(sources)
            log.versions = {
                k: v for k, v in log.versions.items() if k >> SECOND_BITS not in sources
            }
        log.compress()

    def compress(self, hours: Iterable[int]) -> None:
        """Keeps only the compressed form of these hours, until they are next needed."""
        for hour in hours:
            self.hours[hour].compress()

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: log for kept, log in self.hours.items() if kept >= hour}


def run_means(values: Array, starts: Array) -> Array:
    """Returns the mean of each run along the last axis, skipping NaN. Runs begin at `starts`."""
    if len(starts) == values.shape[-1]:
        return values.copy()
    present = ~np.isnan(values)
    totals = np.add.reduceat(np.where(present, values, 0), starts, axis=-1)
    with np.errstate(invalid="ignore"):
        return np.asarray(totals / np.add.reduceat(present, starts, axis=-1, dtype=int))
