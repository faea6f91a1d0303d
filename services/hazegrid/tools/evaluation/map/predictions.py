"""Holds each tested method's predictions, and the air-quality levels used to score them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.quantiles import HIGH, LEVELS, LOW, MEDIAN, interpolate_rows
from hazegrid.domain.scales import ScaleName, scale_named
from hazegrid.messages.public import Estimates

HAZEGRID = "Hazegrid"
TILE_COLUMNS = ("pm25", "low", "high", "disputed")  # a table's first columns; levels follow


class Predictions(NamedTuple):
    """One method's predictions, with a row for each scored reading, and NaN where it gave none.

    `pm25` is the median in µg/m³, and `low` and `high` bound the 90% interval.
    """

    pm25: Array
    low: Array
    high: Array
    disputed: Array  # 1 or 0; only Hazegrid ever disputes an estimate
    probabilities: Array  # [row, level of the scale]

    @classmethod
    def from_quantiles(cls, logs: Array, scale: ScaleName) -> Self:
        """Builds predictions from log-scale quantiles, given as [row, quantile] at `LEVELS`."""
        below = np.full((len(logs), len(tops := scale_named(scale).level_tops)), np.nan)
        if (known := np.isfinite(logs).all(axis=1)).any():
            rising = logs[known] + 1e-6 * LEVELS  # interpolation needs strictly rising values
            below[known] = interpolate_rows(to_log(tops), rising, LEVELS)
        # Round to whole percentages, as the map does.
        probabilities = np.diff((below * 100).round(), prepend=0, append=100) / 100
        values = from_log(logs)
        pm25, low, high = values[:, [MEDIAN, LOW, HIGH]].T
        return cls(pm25, low, high, np.where(known, 0, np.nan), probabilities)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def from_table(cls, table: Array) -> Self:
        """Builds predictions from a [row, column] table that `tile_rows` has filled."""
        pm25, low, high, disputed = table[:, : len(TILE_COLUMNS)].T
        return cls(pm25, low, high, disputed, table[:, len(TILE_COLUMNS) :])

    def only(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in self))

    def filled_from(self, other: Self) -> Self:
        """Returns these predictions, with those of `other` in the rows that have none."""
        pairs = zip(self, other, strict=True)
        return type(self)(*(np.where(np.isnan(own), theirs, own) for own, theirs in pairs))


class Trial(NamedTuple):
    """A set of scored readings: their true PM2.5, local dates, and each method's predictions."""

    truth: Array
    days: Array
    predictions: dict[str, Predictions]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenates trials, keeping only the methods that all of them have."""
        names = [name for name in parts[0].predictions if all(name in p.predictions for p in parts)]
        return cls(
            np.concatenate([part.truth for part in parts]),
            np.concatenate([part.days for part in parts]),
            {
                name: Predictions.joined([part.predictions[name] for part in parts])
                for name in names
            },
        )

    @property
    def answered(self) -> Array:
        """A mask of the rows that every method has a prediction for."""
        return np.asarray(
            np.isfinite([each.pm25 for each in self.predictions.values()]).all(axis=0)
        )

    def only(self, rows: Array) -> Self:
        predictions = {name: each.only(rows) for name, each in self.predictions.items()}
        return type(self)(self.truth[rows], self.days[rows], predictions)

    def of(self, names: Iterable[str]) -> Self:
        """Returns the trial with only the named methods, in that order."""
        return self._replace(predictions={name: self.predictions[name] for name in names})


class Levels:
    """The levels of an air-quality scale. As in the paper, China's two highest are merged."""

    def __init__(self, scale: ScaleName) -> None:
        self._scale, self.names = scale_named(scale), [*scale_named(scale).levels]
        if scale.startswith("cn-"):
            self.names[-2:] = ["Heavily or severely polluted"]

    def of(self, pm25: Array) -> Array:
        """Returns the level of each PM2.5 value, counting from 0."""
        return np.minimum(self._scale.level(pm25), len(self.names)) - 1

    def percents(self, probabilities: Array) -> Array:
        """Converts level probabilities to whole percentages, adding up any merged levels."""
        merged = np.add.reduceat(probabilities, np.arange(len(self.names)), axis=1)
        return np.asarray((100 * merged).round().astype(int))


def empty_table(shape: tuple[int, ...], scale: ScaleName) -> Array:
    """Returns NaNs of the given shape, with a last axis as wide as the rows of `tile_rows`."""
    return np.full((*shape, len(TILE_COLUMNS) + len(scale_named(scale).levels)), np.nan)


def tile_rows(tile: Estimates) -> Array:
    """Returns a tile of the map as [cell, column]: `TILE_COLUMNS`, then the level probabilities."""
    return np.column_stack([*(getattr(tile, c) for c in TILE_COLUMNS), tile.level_probabilities])
