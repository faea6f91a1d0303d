"""The spatial prior: kriging, and what the region has learned to add to it."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.geostat.kriging import Kriging, KrigingSolution, from_roots
from hazegrid.geostat.plumes import Peaks, plumes
from hazegrid.pipeline.grid.evidence import Field
from hazegrid.pipeline.grid.prior.land import cells_at
from hazegrid.pipeline.grid.prior.lessons import Tuning
from hazegrid.pipeline.grid.prior.terms import Terms

MOST_CORRECTION = 0.25  # of the root, by the terms and again by the land
LEAST_SHARE = 0.85  # of the lowest station's root: beside a peak, kriging digs a hole
MOST_SHARE = 1.1  # of the highest station's value


class Guess(NamedTuple):
    """For each place."""

    pm25: Array
    reach: KrigingSolution
    land: Array  # its part of the root
    plume: Array  # the part of `pm25` that is smoke which several stations agree on


class Prior:
    def __init__(self, field: Field, wind: Array, tuning: Tuning, cells: Cells) -> None:
        self._field, self._tuning, self._cells = field, tuning, cells
        self.kriging = Kriging(tuning.known(field))
        self._terms, self._land = Terms(self.kriging, field.before, wind), tuning.lesson.land

    def at(self, km: Array) -> Guess:
        reach = self.kriging.at(km)
        terms = self._terms.at(reach) @ self._tuning.weights()
        return self._guess(reach, terms, self._land_at(km, reach))

    def left_out(self) -> Guess:
        """At each station, as if it did not exist. Needs two or more."""
        reach, field = self.kriging.left_out(), self._field
        terms = (self._terms.at(reach) * self._tuning.weights(field.numbers)).sum(axis=1)
        effects = self._land.left_out(field.numbers, field.cells)
        return self._guess(reach, terms, effects.diagonal() - (reach.weights * effects).sum(axis=1))

    def left_out_at(self, km: Array) -> Array:
        """A row for each station: kriging and land at these places, as if it did not exist."""
        return from_roots(self.kriging.left_out_at(km) + self._land_at(km, self.kriging.at(km)))

    def _land_at(self, km: Array, reach: KrigingSolution) -> Array:
        """Less what the stations have already brought from their own surroundings."""
        theirs = reach.weights @ self._land.at(self._field.cells)
        return np.asarray(self._land.at(cells_at(km, self._cells)) - theirs)

    def _guess(self, reach: KrigingSolution, terms: Array, land: Array) -> Guess:
        lowest = np.where(reach.heard, self.kriging.roots, np.inf).min(axis=1)
        roots = np.maximum(reach.roots, LEAST_SHARE * lowest)
        most = MOST_CORRECTION * (roots + 1)
        land = land.clip(-most, most)
        highest = MOST_SHARE * np.where(reach.heard, self._field.pm25, 0).max(axis=1)
        roots, (plume, confirmed) = roots + terms.clip(-most, most), self._plumes(reach)
        roots = np.sqrt(np.minimum(from_roots(roots) + plume, highest))
        return Guess(from_roots(roots + land), reach, land, confirmed)

    def _plumes(self, reach: KrigingSolution) -> Array:
        kriging, field = self.kriging, self._field
        distance = np.where(reach.heard, reach.distance, np.inf)
        surface = from_roots(kriging.roots - reach.duals * kriging.known.noise)
        peaks = Peaks(
            field.pm25, surface, field.support, field.reference, field.proven, kriging.between[2]
        )
        return plumes(distance, peaks)
