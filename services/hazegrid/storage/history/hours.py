"""Maps in memory: one hour as the topic has it, and many hours as whole numbers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.disputes import UNDISPUTED
from hazegrid.domain.region import EPOCH
from hazegrid.domain.sources import SOURCES
from hazegrid.messages.public import MapMetadata

LEVELS = 6  # on every scale
TENTHS = ("pm25", "low", "high", "mean", "evidence_age_hours")
BITS = {"estimated": 1, "measured": 2, "stale": 4}  # of `flags`; they are stored, so never reused
SUMMARY_COLUMNS = (*TENTHS, *BITS, "disputed", "dispute")
# A file names its fields, and one that it lacks reads as 0. Those before `level` are the summary.
FIELDS = (
    *("flags", *TENTHS, "dispute", "level"),
    *(f"percent_to_level_{level + 1}" for level in range(LEVELS)),
    *(f"from_{source}" for source in SOURCES),
)
FLAGS, PM25, MEAN, DISPUTE, LEVEL = map(FIELDS.index, ("flags", "pm25", "mean", "dispute", "level"))
PERCENTS = slice(LEVEL + 1, LEVEL + 1 + LEVELS)
SHARES = slice(PERCENTS.stop, PERCENTS.stop + len(SOURCES))
SUMMARY_FIELDS, ALL_FIELDS = LEVEL, SHARES.stop


@dataclass(frozen=True)
class HourMap:
    edition: MapMetadata
    columns: dict[str, Array]  # those of `Estimates`, in order of cell

    def index_of(self, cell: int) -> int | None:
        index = int(np.searchsorted(cells := self.columns["cells"], cell))
        return index if index < len(cells) and cells[index] == cell else None

    def only(self, rows: Array) -> "HourMap":
        return HourMap(self.edition, {name: each[rows] for name, each in self.columns.items()})

    def over(self, older: "HourMap") -> "HourMap":
        both = {n: np.concatenate([own, older.columns[n]]) for n, own in self.columns.items()}
        return HourMap(self.edition, both).only(np.unique(both["cells"], return_index=True)[1])


class Label(NamedTuple):
    """An `MapMetadata`, in a form cheap enough to read a year of."""

    second: int  # of Unix time
    revision: int
    provisional: bool
    rest: str  # JSON

    @classmethod
    def of(cls, edition: MapMetadata) -> Self:
        rest = edition.model_dump_json(exclude={"time", "revision", "provisional"})
        return cls(int(edition.time.timestamp()), edition.revision, edition.provisional, rest)

    @property
    def time(self) -> datetime:
        return EPOCH + timedelta(seconds=self.second)

    @property
    def edition(self) -> MapMetadata:
        return MapMetadata(
            time=self.time,
            revision=self.revision,
            provisional=self.provisional,
            **json.loads(self.rest),
        )


@dataclass(frozen=True)
class Hours:
    """Nothing is lost, as the topic's values are already in tenths and whole per cents.

    Where one field nearly follows from others, only the difference is held, which packs smaller.
    """

    labels: list[Label]  # in order of time
    cells: Array
    numbers: Array  # [field, hour, cell]

    @classmethod
    def of(cls, hour: HourMap) -> Self:
        columns = hour.columns
        numbers = np.empty((ALL_FIELDS, len(columns["cells"])), np.int32)
        numbers[FLAGS] = sum(bit * columns.get(name, True) for name, bit in BITS.items())
        numbers[PM25:DISPUTE] = np.rint([columns[name] * 10 for name in TENTHS])
        numbers[DISPUTE], numbers[LEVEL] = columns["dispute"], columns["level"]
        numbers[PERCENTS] = np.rint(columns["level_probabilities"] * 100).cumsum(axis=1).T
        numbers[SHARES] = np.rint(columns["sources"].T * 10)
        numbers[SHARES.start] = numbers[SHARES].sum(axis=0) - numbers[PM25]
        numbers[MEAN] -= numbers[PM25]
        return cls([Label.of(hour.edition)], columns["cells"], numbers[:, None])

    @classmethod
    def joined(cls, all_hours: Sequence[Self]) -> Self:
        """Where two hold the same hour, the higher revision stands."""
        if len(all_hours) == 1:
            return all_hours[0]
        rows = [(label, each, row) for each in all_hours for row, label in enumerate(each.labels)]
        rows.sort(key=lambda found: found[0])
        standing = {found[0].second: found for found in rows}.values()
        cells = all_hours[0].cells
        if not all(np.array_equal(cells, each.cells) for each in all_hours):
            cells = np.unique(np.concatenate([each.cells for each in all_hours]))
        numbers = np.zeros((len(all_hours[0].numbers), len(standing), len(cells)), np.int32)
        for hour, (_, each, row) in enumerate(standing):
            at = slice(None) if len(each.cells) == len(cells) else cells.searchsorted(each.cells)
            numbers[:, hour, at] = each.numbers[:, row]
        return cls([label for label, *_ in standing], cells, numbers)

    def column(self, name: str) -> Array:
        """[hour, cell], of one of `SUMMARY_COLUMNS`."""
        if name == "dispute":
            return np.asarray(self.numbers[DISPUTE])
        if name == "disputed":
            return np.asarray(self.numbers[DISPUTE] != UNDISPUTED)
        if name in BITS:
            return np.asarray(self.numbers[FLAGS] & BITS[name] != 0)
        tenths = self.numbers[PM25 + TENTHS.index(name)]
        return np.asarray((tenths + self.numbers[PM25] if name == "mean" else tenths) / 10)

    def hour(self, row: int) -> HourMap:
        one = Hours([self.labels[row]], self.cells, self.numbers[:, row : row + 1])
        numbers = one.numbers[:, 0]
        shares = numbers[SHARES].copy()
        shares[0] += numbers[PM25] - shares[1:].sum(axis=0)
        columns = {name: one.column(name)[0] for name in SUMMARY_COLUMNS} | {
            "cells": self.cells,
            "level": numbers[LEVEL],
            "level_probabilities": np.diff(numbers[PERCENTS], axis=0, prepend=0).T / 100,
            "sources": shares.T / 10,
        }
        estimated, whole = columns.pop("estimated"), HourMap(self.labels[row].edition, columns)
        return whole if estimated.all() else whole.only(estimated)
