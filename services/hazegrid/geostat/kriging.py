"""Ordinary kriging of square roots, which tames peaks, under an exponential variogram."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array

RANGE_KM = 200.0
PLAIN_RANGE_KM, PLAIN_NUGGET, PLAIN_LOW_COST_NUGGET = 60.0, 0.03, 0.1


class Observations(NamedTuple):
    km: Array
    pm25: Array
    noise: Array  # each station's nugget, as a share of the sill


class KrigingSolution(NamedTuple):
    """How some places [row] draw on the stations [column]."""

    east: Array  # km from the station to the place
    north: Array
    distance: Array
    correlation: Array
    weights: Array
    duals: Array  # what multiplies each correlation; one row, if all places share it
    heard: Array  # False for a station that is left out; likewise
    variance: Array  # of each place's estimate
    roots: Array  # each place's estimate


class Kriging:
    def __init__(self, known: Observations, range_km: float = RANGE_KM) -> None:
        self.known, self.roots, self._range_km = known, np.sqrt(known.pm25), range_km
        self.between = _separations(known.km, known.km, range_km)
        system = np.ones((len(self.roots) + 1,) * 2)
        system[:-1, :-1] = self.between[-1] + np.diag(known.noise)
        system[-1, -1] = 0
        self._inverse = np.linalg.inv(system)
        self._duals = self._inverse[:-1, :-1] @ self.roots
        self.precisions = np.diag(self._inverse)[:-1]  # of each reading, given the others

    def at(self, km: Array) -> KrigingSolution:
        apart = _separations(km, self.known.km, self._range_km)
        solved = apart[-1] @ self._inverse[:-1] + self._inverse[-1]
        weights, heard = solved[:, :-1], np.ones((1, len(self.roots)), bool)
        variance = 1 - np.einsum("ps,ps->p", weights, apart[-1]) - solved[:, -1]
        return KrigingSolution(
            *apart, weights, self._duals[None], heard, variance, weights @ self.roots
        )

    def left_out(self) -> KrigingSolution:
        """At each station, from the others alone. Dubrule's identity needs no refit."""
        heard = ~np.eye(len(self.roots), dtype=bool)
        weights = -self._inverse[:-1, :-1] / self.precisions[:, None] * heard
        duals = (self._duals + weights * self._duals[:, None]) * heard
        variance = 1 / self.precisions - self.known.noise
        return KrigingSolution(*self.between, weights, duals, heard, variance, weights @ self.roots)

    def surprises(self) -> Array:
        """How far each station's root lies above what the others alone would say."""
        return np.asarray(self._duals / self.precisions)

    def left_out_at(self, km: Array) -> Array:
        """A row for each station: the roots that the others alone would give these places."""
        reach = self.at(km)
        return np.asarray(reach.roots - reach.weights.T * self.surprises()[:, None])


def plain_left_out(km: Array, pm25: Array, reference: Array) -> Array:
    """At each station, textbook kriging of the others' values: the yardstick for the map."""
    known = Observations(km, pm25, np.where(reference, PLAIN_NUGGET, PLAIN_LOW_COST_NUGGET))
    return np.asarray((Kriging(known, PLAIN_RANGE_KM).left_out().weights @ pm25).clip(0))


def from_roots(roots: Array) -> Array:
    return np.asarray(np.maximum(roots, 0) ** 2)


def _separations(
    places: Array, stations: Array, range_km: float
) -> tuple[Array, Array, Array, Array]:
    east, north = (np.subtract.outer(places[:, axis], stations[:, axis]) for axis in (0, 1))
    distance = np.sqrt(east * east + north * north)
    return east, north, distance, np.exp(distance / -range_km)
