"""Maps in memory: one hour as named columns, and many hours as one array of integers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.disputes import UNDISPUTED
from hazegrid.domain.region import EPOCH
from hazegrid.domain.scales import MAX_LEVELS, scale_named
from hazegrid.domain.sources import PHOTOS, SOURCES
from hazegrid.messages.public import MapMetadata

TENTHS = ("pm25", "low", "high", "mean", "evidence_age_hours")  # stored multiplied by 10
# The bits of the field `flags`. They are stored, so never reuse one.
BITS = {"estimated": 1, "measured": 2, "stale": 4}
SUMMARY_COLUMNS = (*TENTHS, *BITS, "disputed", "dispute")
# A file lists its fields, and a field that it lacks reads as 0. The fields before `level` are the
# summary fields, which are all that most queries need.
FIELDS = (
    *("flags", *TENTHS, "dispute", "level"),
    *(f"percent_to_level_{level + 1}" for level in range(MAX_LEVELS)),
    *(f"from_{source}" for source in SOURCES),
)
FLAGS, PM25, MEAN, DISPUTE, LEVEL = map(FIELDS.index, ("flags", "pm25", "mean", "dispute", "level"))
PERCENTS = slice(LEVEL + 1, LEVEL + 1 + MAX_LEVELS)
CONTRIBUTIONS = slice(PERCENTS.stop, PERCENTS.stop + len(SOURCES))
FROM_PHOTOS = "from_photos"  # the part of `pm25` that cameras and photos add
SUMMARY_FIELDS, ALL_FIELDS = LEVEL, CONTRIBUTIONS.stop


@dataclass(frozen=True)
class HourMap:
    """One revision of one hour's map.

    `columns` has the same columns as an `Estimates` message, sorted by cell.
    """

    metadata: MapMetadata
    columns: dict[str, Array]

    def column(self, name: str) -> Array:
        """Returns one of `columns`, or `FROM_PHOTOS`."""
        return self.columns["sources"][:, PHOTOS] if name == FROM_PHOTOS else self.columns[name]

    def index_of(self, cell: int) -> int | None:
        """Returns a cell's row in the columns, or None if the map has no estimate for the cell."""
        index = int(np.searchsorted(cells := self.columns["cells"], cell))
        return index if index < len(cells) and cells[index] == cell else None

    def only(self, rows: Array) -> "HourMap":
        """Returns a map of the selected rows, which are given as indices or as a mask."""
        return HourMap(self.metadata, {name: each[rows] for name, each in self.columns.items()})


class HourLabel(NamedTuple):
    """An hour's `MapMetadata`, mostly left as JSON so that reading a year of hours is cheap."""

    second: int  # the start of the hour, in Unix time
    revision: int
    provisional: bool
    rest: str  # the other fields of the metadata, as JSON

    @classmethod
    def of(cls, metadata: MapMetadata) -> Self:
        rest = metadata.model_dump_json(exclude={"time", "revision", "provisional"})
        return cls(int(metadata.time.timestamp()), metadata.revision, metadata.provisional, rest)

    @property
    def time(self) -> datetime:
        return EPOCH + timedelta(seconds=self.second)

    @property
    def metadata(self) -> MapMetadata:
        own = {"time": self.time, "revision": self.revision, "provisional": self.provisional}
        return MapMetadata(**own, **json.loads(self.rest))


@dataclass(frozen=True)
class HourStack:
    """The maps of several hours, as one array of integers.

    The conversion is lossless, because published values are already rounded to tenths or to whole
    percentages. To compress better, `mean` is held as its difference from `pm25`, and the prior's
    contribution as the difference between the sum of all contributions and `pm25`.
    """

    labels: list[HourLabel]  # in order of time
    cells: Array
    numbers: Array  # [field, hour, cell]

    @classmethod
    def of(cls, hour: HourMap) -> Self:
        columns = hour.columns
        numbers = np.empty((ALL_FIELDS, len(columns["cells"])), np.int32)
        numbers[FLAGS] = sum(bit * columns.get(name, True) for name, bit in BITS.items())
        numbers[PM25:DISPUTE] = np.rint([columns[name] * 10 for name in TENTHS])
        numbers[DISPUTE], numbers[LEVEL] = columns["dispute"], columns["level"]
        percents = np.rint(columns["level_probabilities"] * 100).cumsum(axis=1).T
        numbers[PERCENTS][: len(percents)], numbers[PERCENTS][len(percents) :] = percents, 0
        numbers[CONTRIBUTIONS] = np.rint(columns["sources"].T * 10)
        numbers[CONTRIBUTIONS.start] = numbers[CONTRIBUTIONS].sum(axis=0) - numbers[PM25]
        numbers[MEAN] -= numbers[PM25]
        return cls([HourLabel.of(hour.metadata)], columns["cells"], numbers[:, None])

    @classmethod
    def joined(cls, all_hours: Sequence[Self]) -> Self:
        """Merges several stacks into one, keeping the highest revision of each hour."""
        if len(all_hours) == 1:
            return all_hours[0]
        rows = [(label, each, row) for each in all_hours for row, label in enumerate(each.labels)]
        kept = {found[0].second: found for found in sorted(rows, key=lambda each: each[0])}.values()
        cells = all_hours[0].cells
        if not all(np.array_equal(cells, each.cells) for each in all_hours):
            cells = np.unique(np.concatenate([each.cells for each in all_hours]))
        numbers = np.zeros((len(all_hours[0].numbers), len(kept), len(cells)), np.int32)
        for hour, (_, each, row) in enumerate(kept):
            at = slice(None) if len(each.cells) == len(cells) else cells.searchsorted(each.cells)
            numbers[:, hour, at] = each.numbers[:, row]
        return cls([label for label, *_ in kept], cells, numbers)

    def over(self, older: Self) -> Self:
        """Returns this hour, with the cells that it lacks filled in from an older revision of it.

        Both stacks must hold that one hour only.
        """
        kept = older.column("estimated")[0] & ~np.isin(older.cells, self.cells)
        if not kept.any():
            return self
        cells = np.union1d(self.cells, older.cells[kept])
        numbers = np.empty((len(self.numbers), 1, len(cells)), np.int32)
        numbers[..., cells.searchsorted(older.cells[kept])] = older.numbers[..., kept]
        numbers[..., cells.searchsorted(self.cells)] = self.numbers
        return type(self)(self.labels, cells, numbers)

    def column(self, name: str) -> Array:
        """Returns one of `SUMMARY_COLUMNS` in its published unit, with the shape [hour, cell]."""
        if name == "dispute":
            return np.asarray(self.numbers[DISPUTE])
        if name == "disputed":
            return np.asarray(self.numbers[DISPUTE] != UNDISPUTED)
        if name in BITS:
            return np.asarray(self.numbers[FLAGS] & BITS[name] != 0)
        tenths = self.numbers[PM25 + TENTHS.index(name)]
        return np.asarray((tenths + self.numbers[PM25] if name == "mean" else tenths) / 10)

    def level_probabilities(self, row: int) -> Array:
        """Returns one hour's [level, cell] probabilities, on that hour's own scale."""
        levels = len(scale_named(self.labels[row].metadata.scale).levels)
        return np.diff(self.numbers[PERCENTS, row][:levels], axis=0, prepend=0) / 100

    def sources(self, row: int) -> Array:
        """Returns one hour's [source, cell] contributions in µg/m³, which add up to `pm25`."""
        shares = self.numbers[CONTRIBUTIONS, row].copy()
        shares[0] += self.numbers[PM25, row] - shares[1:].sum(axis=0)
        return np.asarray(shares / 10)

    def hour(self, row: int) -> HourMap:
        """Returns one hour's map, with only its estimated cells. All fields must have been read."""
        one = HourStack([self.labels[row]], self.cells, self.numbers[:, row : row + 1])
        numbers = one.numbers[:, 0]
        columns = {name: one.column(name)[0] for name in SUMMARY_COLUMNS} | {
            "cells": self.cells,
            "level": numbers[LEVEL],
            "level_probabilities": self.level_probabilities(row).T,
            "sources": self.sources(row).T,
        }
        estimated, whole = columns.pop("estimated"), HourMap(self.labels[row].metadata, columns)
        return whole if estimated.all() else whole.only(estimated)
