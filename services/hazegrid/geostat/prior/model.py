"""Computes the spatial prior for one hour, from its readings and the region's fitted parameters."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.geostat.evidence import UsedStations
from hazegrid.geostat.kriging import KrigingSolution, from_sqrt
from hazegrid.geostat.prior.fit import PriorParameters
from hazegrid.geostat.prior.land_use import cells_at
from hazegrid.geostat.prior.plumes import plumes
from hazegrid.geostat.prior.terms import CorrectionTerms

# The correction terms, and land use, may each change the square root by about this share at most.
MAX_CORRECTION = 0.25
# Kriging undershoots beside a peak, so its estimate is kept above this share of the lowest
# station's square root.
MIN_SHARE = 0.85
MAX_SHARE = 1.1  # before land use, the prior is at most this times the highest reading


class PriorEstimate(NamedTuple):
    """The prior at some places, with the parts that it was made from."""

    pm25: Array  # [place], in µg/m³
    kriged: KrigingSolution
    land_use: Array  # [place]: what land use added to the square root
    plume: Array  # [place]: the µg/m³ that come from a plume which several stations confirm


class Prior:
    """One hour's spatial prior: kriging, plus correction terms, land use and plumes.

    `wind` is the region's, in m/s towards the east and the north. With no past errors to fit, the
    prior between two references is their kriging estimate:

    >>> from hazegrid.geostat.prior.fit import ERROR_COLUMNS, LeaveOneOutErrors, PriorFit
    >>> km, pm25, ones = np.array([[1.0, 1.0], [9.0, 1.0]]), np.array([16.0, 36.0]), np.ones(2)
    >>> stations = UsedStations(
    ...     numbers=np.arange(2), km=km, cells=np.array([13, 21]), reference=ones > 0,
    ...     trusted=ones > 0, calibrated=ones > 0, pollutants=pm25[:, None], pm25=pm25,
    ...     previous=pm25, age=0 * ones, weight=ones, support=0 * ones, reliability=ones,
    ...     fog=np.zeros((2, 2)), group=np.arange(2), held_out=np.zeros((2, 0, 2)),
    ... )
    >>> errors = LeaveOneOutErrors.unpack(np.full((36, 2, ERROR_COLUMNS), np.nan))
    >>> parameters = PriorParameters(PriorFit.fit(errors), errors)
    >>> prior = Prior(stations, np.zeros(2), parameters, Cells(0, 0, 0.1, 0.1, cell_km=1))
    >>> prior.at(np.array([[5.0, 1.0]])).pm25.round(1)
    array([25.])
    """

    def __init__(
        self, stations: UsedStations, wind: Array, parameters: PriorParameters, cells: Cells
    ) -> None:
        self._stations, self._parameters, self._cells = stations, parameters, cells
        self.kriging, self._land_use = parameters.kriging(stations), parameters.fit.land_use
        self._terms = CorrectionTerms(self.kriging, stations.previous, wind)

    def at(self, km: Array) -> PriorEstimate:
        """Estimates the places `km` from all the stations."""
        kriged = self.kriging.at(km)
        terms = self._terms.at(kriged) @ self._parameters.weights()
        return self._combine(kriged, terms, self._land_use_at(km, kriged))

    def left_out(self) -> PriorEstimate:
        """Estimates each station's own position from the other stations. It needs two or more."""
        kriged, stations = self.kriging.left_out(), self._stations
        terms = (self._terms.at(kriged) * self._parameters.weights(stations.numbers)).sum(axis=1)
        effects = self._land_use.left_out(stations.numbers, stations.cells)
        land_use = effects.diagonal() - (kriged.weights * effects).sum(axis=1)
        return self._combine(kriged, terms, land_use)

    def left_out_at(self, km: Array) -> Array:
        """Returns [station, place]: PM2.5 at `km`, kriged without that station, plus land use."""
        return from_sqrt(self.kriging.left_out_at(km) + self._land_use_at(km, self.kriging.at(km)))

    def _land_use_at(self, km: Array, kriged: KrigingSolution) -> Array:
        """Returns the land-use effect at `km`, less the kriged effect at the stations.

        The stations' readings already include their own land use, which must not count twice.
        """
        theirs = kriged.weights @ self._land_use.at(self._stations.cells)
        return np.asarray(self._land_use.at(cells_at(km, self._cells)) - theirs)

    def _combine(self, kriged: KrigingSolution, terms: Array, land_use: Array) -> PriorEstimate:
        """Adds the corrections and the plumes to the kriging estimates, within limits."""
        lowest = np.where(kriged.included, self.kriging.sqrt_pm25, np.inf).min(axis=1)
        highest = MAX_SHARE * np.where(kriged.included, self._stations.pm25, 0).max(axis=1)
        base = np.maximum(kriged.sqrt_pm25, MIN_SHARE * lowest)
        limit = MAX_CORRECTION * (base + 1)
        terms, land_use = terms.clip(-limit, limit), land_use.clip(-limit, limit)
        plume, confirmed = plumes(self._stations, self.kriging, kriged)
        pm25 = np.minimum(from_sqrt(base + terms) + plume, highest)
        return PriorEstimate(from_sqrt(np.sqrt(pm25) + land_use), kriged, land_use, confirmed)
