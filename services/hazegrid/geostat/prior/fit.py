"""Fits the prior's parameters to a region, by leave-one-out cross-validation at its stations.

1. Every hour, `Prior.errors` measures how well the other stations predict each one.
2. Every few hours, `PriorFit.fit` fits the nugget and the terms' weights to weeks of those errors.
3. For each map, `PriorParameters` adjusts that fit to the errors of the last few hours.

The weights come from ridge regression. Two rounds of reweighting move it towards least absolute
deviations (Schlossmacher, 1973, Journal of the American Statistical Association 68).
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.geostat.evidence import UsedStations
from hazegrid.geostat.kriging import Observations, krige_left_out
from hazegrid.geostat.nanstats import decay_weights, nan_mean
from hazegrid.geostat.prior.land_use import LandUseRegression
from hazegrid.geostat.prior.terms import TERMS

NUGGETS = np.array([0.005, 0.02, 0.06, 0.2, 0.6])  # the candidates, as shares of the sill
# The fit is shrunk towards the default nugget, which counts as this many station-hours of data.
DEFAULT_NUGGET, DEFAULT_NUGGET_ROWS = 0.025, 30
# The candidate nuggets are averaged with weights of error ** -`NUGGET_SHARPNESS`, where the error
# is the mean of the last `NUGGET_HOURS`.
NUGGET_HOURS, NUGGET_SHARPNESS = 14 * 24, 30
LOW_COST_NUGGET, NUGGET_PER_HOUR_BEHIND = 0.05, 0.05  # added for a sensor, and per hour of delay
SHRINKAGE_HOURS = 3  # a station's mean is shrunk as if it had this many more unremarkable hours
RECENT_HOURS, ROUGHNESS_HOURS = 36, 12
# A front has its own axis and speed for a few hours. The short-term fit has this window and memory.
SHORT_TERM_HOURS, SHORT_TERM_MEMORY = 9, 2.5
RIDGE, SHORT_TERM_RIDGE = 0.005, 0.5
# A station that is left out is farther from the other stations than most cells are. The fit
# therefore overstates the weight of the "majority" term, which gets a lower cap.
MAX_TERM_WEIGHTS = np.where(np.equal(TERMS, "majority"), 0.3, 1.5)
MIN_RESIDUAL = 0.4  # reweighting treats smaller residuals as this size
MIN_LAND_USE_HOURS = 48  # of residuals, before a station enters the land-use regression

ERROR_COLUMNS = 3 + len(NUGGETS) + len(TERMS)  # of `LeaveOneOutErrors`, packed into one table
ROUGHNESS = 0  # its first column


class LeaveOneOutErrors(NamedTuple):
    """How well the other stations predicted each station, as [hour, station] arrays.

    Values are NaN for a gap. All but `roughness` are in square roots of µg/m³, and are also NaN
    for a reading with too little weight to be fitted. A large network has `by_nugget` only for a
    sample of its readings.
    """

    roughness: Array  # the size of the standardised residual, over the mean of that hour's
    kriged: Array  # the leave-one-out estimate
    residual: Array  # the reading, less that estimate
    by_nugget: Array  # [hour, station, nugget]: the absolute residual under each of `NUGGETS`
    terms: Array  # [hour, station, term]: the correction terms, computed without the station

    @classmethod
    def unpack(cls, table: Array) -> Self:
        """Names the columns of an [hour, station, column] table from `Prior.errors`."""
        single, by_nugget, terms = np.split(table, [3, -len(TERMS)], axis=-1)
        return cls._make([*np.moveaxis(single, -1, 0), by_nugget, terms])


class PriorFit(BaseModel):
    """The prior's long-term parameters, which are fitted to weeks of leave-one-out errors."""

    nugget: float  # a reference's, as a share of the sill
    weights: Packed  # [term]
    mean_terms: Packed  # [station, term]
    mean_residuals: Packed  # [station]
    land_use: LandUseRegression = LandUseRegression()

    @classmethod
    def fit(cls, errors: LeaveOneOutErrors) -> Self:
        """Fits the nugget and the correction terms' weights. No data gives plain kriging.

        Each station's own means are removed first, or a few unusual sites would decide the fit.
        """
        scores = nan_mean(errors.by_nugget[-NUGGET_HOURS:].reshape(-1, len(NUGGETS))) + 1e-9
        logged = np.average(np.log(NUGGETS), weights=(scores.min() / scores) ** NUGGET_SHARPNESS)
        terms = nan_mean(errors.terms, shrinkage=SHRINKAGE_HOURS)
        residuals = nan_mean(errors.residual, shrinkage=SHRINKAGE_HOURS)
        known = np.isfinite(errors.residual)
        x, y = (errors.terms - terms)[known], (errors.residual - residuals)[known]
        rows = DEFAULT_NUGGET_ROWS + len(y)
        nugget = np.exp(logged + (np.log(DEFAULT_NUGGET) - logged) * DEFAULT_NUGGET_ROWS / rows)
        weights = np.zeros(len(TERMS))
        for _ in range(2):
            w = _row_weights(errors.kriged[known], y - x @ weights)
            ridge = (RIDGE + 10 / (len(y) + 1)) * (w @ y**2) + 1e-9  # stronger while rows are few
            weights = np.linalg.solve(x.T * w @ x + ridge * np.eye(len(TERMS)), y * w @ x)
        return cls(nugget=nugget, weights=weights, mean_terms=terms, mean_residuals=residuals)

    def fit_land_use(
        self, errors: LeaveOneOutErrors, layers: Array, km: Array, cells: Array
    ) -> None:
        """Fits `land_use` to the stations' mean residuals, after the correction terms.

        `layers` is [cell, layer]. `km` and `cells` give every station's position and cell.
        """
        known = np.isfinite(errors.residual).sum(axis=0) >= MIN_LAND_USE_HOURS
        if (count := known.sum()) < 2:
            return

        def kriged(values: Array) -> Array:
            estimates, noise = np.zeros(values.shape), np.full(count, self.nugget)
            estimates[known] = krige_left_out(km[known], noise, values[known], np.arange(count))
            return estimates

        residuals = np.where(known, self.mean_residuals - self.mean_terms @ self.weights, np.nan)
        self.land_use = LandUseRegression.fit(layers, cells, residuals, kriged)


class PriorParameters:
    """The prior's parameters for one hour: a long-term fit, with a short-term adjustment.

    `roughness` is that of the `RECENT_HOURS` before that hour, and `recent` holds all the errors of
    the last `SHORT_TERM_HOURS`.
    """

    def __init__(self, fit: PriorFit, roughness: Array, recent: LeaveOneOutErrors) -> None:
        self.fit = fit
        decay = decay_weights(len(roughness), ROUGHNESS_HOURS)
        self._roughness = 1 + nan_mean(roughness - 1, decay, SHRINKAGE_HOURS)

        stations = len(fit.mean_residuals)  # any that were added since the fit are skipped
        last = np.s_[-SHORT_TERM_HOURS:, :stations]
        x, y = recent.terms[last] - fit.mean_terms, recent.residual[last] - fit.mean_residuals
        y -= x @ fit.weights
        w = _row_weights(recent.kriged[last], y) * decay_weights(len(y), SHORT_TERM_MEMORY)
        # The weighted rows are kept, as [hour, station, column], so that a station can be left out.
        self._rows = np.zeros((len(y), len(self._roughness), len(TERMS) + 1))
        self._rows[:, :stations, :-1], self._rows[:, :stations, -1] = x, y
        self._rows[:, :stations] *= np.sqrt(w)[..., None]
        self._rows[:, :stations][np.isnan(w)] = 0
        self._total = (rows := self._rows.reshape(-1, len(TERMS) + 1)).T @ rows

    def observations(self, stations: UsedStations) -> Observations:
        """Returns these stations' readings for kriging, each with its own nugget.

        The nugget is larger for a low-cost sensor, for a reading that is old or has little weight,
        and for a station that its neighbours have lately predicted badly.
        """
        roughness = self._roughness[stations.numbers] ** np.where(stations.reference, 1.2, 2)
        noise = station_nuggets(stations, self.fit.nugget) * roughness
        noise = noise + NUGGET_PER_HOUR_BEHIND * (stations.age - stations.age.min())
        return Observations(stations.km, stations.pm25, noise)

    @cached_property
    def term_weights(self) -> Array:
        """The `weights` that are fitted to all stations."""
        return self.weights()

    def weights(self, without: Array | None = None) -> Array:
        """Returns the weight of each correction term: its long-term fit plus a short-term change.

        If `without` holds station numbers, the result has a row for each, whose short-term
        adjustment is fitted without that station.
        """
        sums = self._total
        if without is not None:
            own = np.moveaxis(self._rows[:, without], 0, -1)
            sums = sums - own @ own.mT
        xx, xy, yy = sums[..., :-1, :-1], sums[..., :-1, -1:], sums[..., -1:, -1:]
        ridge = (SHORT_TERM_RIDGE * yy.clip(0) + 1e-6) * np.eye(len(TERMS))
        adjustment = np.linalg.solve(xx + ridge, xy)[..., 0]
        return np.asarray((self.fit.weights + adjustment).clip(-MAX_TERM_WEIGHTS, MAX_TERM_WEIGHTS))


def station_nuggets(stations: UsedStations, nugget: float) -> Array:
    """Returns each station's nugget, given that of a reference with full weight."""
    return np.asarray((nugget + LOW_COST_NUGGET * ~stations.reference) / stations.weight)


def _row_weights(kriged: Array, residuals: Array) -> Array:
    """Returns weights that make squared errors of square roots act like absolute ones in µg/m³."""
    return np.asarray((kriged.clip(0) + 1) / np.maximum(abs(residuals), MIN_RESIDUAL))
