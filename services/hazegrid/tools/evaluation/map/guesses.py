"""What a method says of some rows, and the levels that it is scored on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.quantiles import HIGH, LEVELS, LOW, MEDIAN, interpolate_rows
from hazegrid.domain.scales import SCALES, ScaleName

HAZEGRID = "Hazegrid"


class Guesses(NamedTuple):
    """NaN in a row that the method did not answer."""

    pm25: Array
    low: Array
    high: Array
    disputed: Array  # 1 or 0; only Hazegrid ever disputes an estimate
    chances: Array  # of each of the scale's levels

    @classmethod
    def from_quantiles(cls, logs: Array, scale: ScaleName) -> Self:
        """`logs` are [row, quantile], at `LEVELS`."""
        below = np.full((len(logs), len(tops := SCALES[scale].level_tops)), np.nan)
        if (known := np.isfinite(logs).all(axis=1)).any():
            rising = logs[known] + 1e-6 * LEVELS  # even where the quantiles are all one value
            below[known] = interpolate_rows(to_log(tops), rising, LEVELS)
        # In whole per cent, as the map gives them.
        chances = np.diff((below * 100).round(), prepend=0, append=100) / 100
        values = from_log(logs)
        pm25, low, high = values[:, [MEDIAN, LOW, HIGH]].T
        return cls(pm25, low, high, np.where(known, 0, np.nan), chances)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in self))

    def or_else(self, other: Self) -> Self:
        """With the other's guesses in the rows that this did not answer."""
        pairs = zip(self, other, strict=True)
        return type(self)(*(np.where(np.isnan(own), theirs, own) for own, theirs in pairs))


class Trial(NamedTuple):
    """Some methods' guesses at the same rows."""

    truth: Array
    days: Array
    guesses: dict[str, Guesses]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of the methods that all the parts have."""
        names = [name for name in parts[0].guesses if all(name in p.guesses for p in parts)]
        return cls(
            np.concatenate([part.truth for part in parts]),
            np.concatenate([part.days for part in parts]),
            {name: Guesses.joined([part.guesses[name] for part in parts]) for name in names},
        )

    @property
    def answered(self) -> Array:
        """By every method."""
        return np.asarray(np.isfinite([each.pm25 for each in self.guesses.values()]).all(axis=0))

    def only(self, rows: Array) -> Self:
        guesses = {name: each.only(rows) for name, each in self.guesses.items()}
        return type(self)(self.truth[rows], self.days[rows], guesses)

    def of(self, names: Iterable[str]) -> Self:
        return self._replace(guesses={name: self.guesses[name] for name in names})


class Levels:
    """A scale's levels. As in the paper, China's top two are one."""

    def __init__(self, scale: ScaleName) -> None:
        self._scale, self.names = SCALES[scale], [*SCALES[scale].levels]
        if scale.startswith("cn-"):
            self.names[-2:] = ["Heavily or severely polluted"]

    def of(self, pm25: Array) -> Array:
        """Counted from 0."""
        return np.minimum(self._scale.level(pm25), len(self.names)) - 1

    def percents(self, chances: Array) -> Array:
        merged = np.add.reduceat(chances, np.arange(len(self.names)), axis=1)
        return np.asarray((100 * merged).round().astype(int))
