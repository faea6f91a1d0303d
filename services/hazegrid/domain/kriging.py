"""The spatial prior: ordinary kriging, under variograms that each region picks for itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array


@dataclass(frozen=True)
class Variogram:
    """Exponential, with a sill of 1, and optionally stretched along one axis."""

    range_km: float
    nugget: float
    stretch: float = 1.0
    axis_degrees: float = 0.0  # anticlockwise from east
    on_roots: bool = True  # krige square roots, which tames peaks

    @cached_property
    def _warp(self) -> Array:
        """Takes km to a plane where correlation is round, and has a range of 1."""
        cos, sin = np.cos(np.radians(self.axis_degrees)), np.sin(np.radians(self.axis_degrees))
        scales = np.array([self.stretch**-0.5, self.stretch**0.5]) / self.range_km
        return np.asarray(np.array([[cos, -sin], [sin, cos]]) * scales)

    def correlation(self, a: Array, b: Array) -> Array:
        a, b = a @ self._warp, b @ self._warp
        along, across = a[:, :1] - b[:, 0], a[:, 1:] - b[:, 1]
        along *= along
        along += np.square(across, out=across)
        return np.asarray(np.exp(np.negative(np.sqrt(along, out=along), out=along), out=along))


# A fixed yardstick for features, so that they keep their meaning as the choice below changes.
PLAIN = Variogram(60, 0.03, on_roots=False)
# The round ones come first, and so stand until there is evidence for others.
CANDIDATES = tuple(
    Variogram(200, nugget, stretch, axis)
    for stretch, axis in [(1, 0), *((2.5, axis) for axis in range(0, 180, 30))]
    for nugget in (0.005, 0.02, 0.06, 0.2)
)
CHOSEN = 4
MEMORY = 168  # scorings


class Known(NamedTuple):
    """Stations' positions in km, their concentrations, and their noise beyond the nugget."""

    km: Array
    pm25: Array
    noise: Array


class Kriging:
    def __init__(self, variogram: Variogram, known: Known) -> None:
        self.variogram, self.known = variogram, known
        count = len(known.pm25)
        system = np.ones((count + 1, count + 1))
        system[:-1, :-1] = variogram.correlation(known.km, known.km)
        system[:-1, :-1] += np.diag(variogram.nugget + known.noise)
        system[-1, -1] = 0
        self._inverse = np.linalg.inv(system)
        self._values = np.sqrt(known.pm25) if variogram.on_roots else known.pm25
        self._weights = self._inverse[:, :-1] @ self._values

    def at(self, km: Array) -> Array:
        correlation = self.variogram.correlation(km, self.known.km)
        return self._concentration(correlation @ self._weights[:-1] + self._weights[-1])

    def variance_at(self, km: Array) -> Array:
        reach = np.ones((len(km), len(self._inverse)))
        reach[:, :-1] = self.variogram.correlation(km, self.known.km)
        return np.asarray(1 - (reach @ self._inverse * reach).sum(axis=1))

    def left_out(self) -> Array:
        """At each station, what the others alone would say. Dubrule's identity needs no refit."""
        return self._concentration(self._values - (self._weights / np.diag(self._inverse))[:-1])

    def left_out_at(self, km: Array) -> Array:
        """A row for each station: what the others alone would say at these places."""
        reach = np.ones((len(km), len(self._inverse)))
        reach[:, :-1] = self.variogram.correlation(km, self.known.km)
        surprises = (self._weights / np.diag(self._inverse))[:-1, None]
        return self._concentration(reach @ self._weights - self._inverse[:-1] @ reach.T * surprises)

    def variance_left_out(self) -> Array:
        own_noise = self.variogram.nugget + self.known.noise
        return np.asarray(1 / np.diag(self._inverse)[:-1] - own_noise)

    def _concentration(self, values: Array) -> Array:
        return np.asarray(np.maximum(values, 0) ** (2 if self.variogram.on_roots else 1))


def rescore(scores: Array, known: Known) -> Array:
    """Fold an hour's leave-one-out errors into each candidate's fading score."""
    if len(known.pm25) < 4:
        return scores
    guesses = np.array([Kriging(variogram, known).left_out() for variogram in CANDIDATES])
    errors = np.abs(np.sqrt(guesses) - np.sqrt(known.pm25)).mean(axis=1)
    return np.asarray(scores * (1 - 1 / MEMORY) + errors)


def choose(scores: Array) -> tuple[Variogram, ...]:
    """The best few variograms, to be averaged: a handful of stations chooses noisily."""
    return tuple(CANDIDATES[i] for i in np.argsort(scores, kind="stable")[:CHOSEN])
