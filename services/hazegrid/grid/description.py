"""Describes a place by the evidence around it: its prior, and the forest's features.

Coordinates are not among them, because the forest would memorise stations.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.kriging import PLAIN, Kriging, Variogram
from hazegrid.domain.sources import LOW_COST
from hazegrid.grid.evidence import Evidence
from hazegrid.grid.traffic import Roads

FEATURES = (
    *("prior", "kriging_variance", "nearest_km", "nearest_gap", "near_gap", "near_spread"),
    *("wide_gap", "wide_spread", "plain_gap", "upwind_gap", "change"),
    *("pm10_ratio", "no2", "so2", "o3", "co"),
    *("temperature", "humidity", "pressure", "wind_speed", "wind_east", "wind_north", "condition"),
    *("local_hour", "traffic"),
)
FULL_WIND = 3.0  # m/s, from which what lies upwind counts in full


class Description(NamedTuple):
    prior: Array
    features: Array
    nearest_km: Array
    age: Array  # of the evidence, weighted by nearness
    hints: Array  # for the fuser, in the order of `HINTS`


class Describer:
    def __init__(
        self, evidence: Evidence, variograms: Sequence[Variogram], roads: Roads, norm: float
    ) -> None:
        self.evidence, self.variograms, self._roads, self.norm = evidence, variograms, roads, norm
        known = evidence.field.known
        self._krigings = [Kriging(each, known) for each in (PLAIN, *variograms)]

    def only(self, kept: Array) -> "Describer":
        """From some of the stations alone."""
        if len(field := self.evidence.field.only(kept)) == len(self.evidence.field):
            return self
        return Describer(
            replace(self.evidence, field=field), self.variograms, self._roads, self.norm
        )

    @cached_property
    def trusted(self) -> "Describer":
        """Without the low-cost sensors, if that leaves enough to learn from.

        They then reach the map only as a hint, so the fuser alone decides how far they count.
        """
        trusted = self.evidence.field.trusted
        return self.only(trusted) if trusted.sum() >= 2 else self

    def places(self, km: Array) -> Description:
        guesses = [kriging.at(km) for kriging in self._krigings]
        own = self._describe(km, guesses, self._krigings[0].variance_at(km), leave_out=False)
        if self.trusted is self:
            return own
        return _with_low_cost(self.trusted.places(km), own.prior)._replace(age=own.age)

    def stations(self) -> Description:
        """Each place of `trusted`, as if its station did not exist. Needs two or more."""
        guesses, field = [kriging.left_out() for kriging in self._krigings], self.evidence.field
        if self.trusted is not self:
            priors = np.mean(guesses[1:], axis=0)[field.trusted]
            return _with_low_cost(self.trusted.stations(), priors)
        variance = self._krigings[0].variance_left_out()
        return self._describe(field.km, guesses, variance, leave_out=True)

    def priors_left_out(self, km: Array) -> Array:
        """A row for each station of `trusted`: the prior here, as if it did not exist."""
        krigings = self.trusted._krigings[1:]
        return np.asarray(np.mean([each.left_out_at(km) for each in krigings], axis=0))

    def _describe(
        self, km: Array, guesses: list[Array], variance: Array, leave_out: bool
    ) -> Description:
        field = self.evidence.field
        prior = np.mean(guesses[1:], axis=0).astype(np.float32)
        centre, logs = to_log(prior), to_log(field.pm25)

        east, north = (np.subtract.outer(km[:, axis], field.km[:, axis]) for axis in (0, 1))
        squared = east**2 + north**2
        if leave_out:
            np.fill_diagonal(squared, np.inf)
        distance = np.sqrt(squared)
        nearest_km = distance.min(axis=1).astype(np.float32)
        near, wide = 1 / (squared + 1), 1 / (distance + 20)
        weather = self._weather(km)
        downwind = np.nan_to_num(east * weather[:, 4:5] + north * weather[:, 5:6])
        upwind = near * np.maximum(downwind, 0) / (distance + 1)

        moments = np.column_stack([logs, logs**2])
        others = to_log(field.pollutants[:, 1:])
        others[:, 0] -= logs
        near_means = _means(near, np.column_stack([moments, field.age, field.change, others]))
        wide_means = _means(wide, moments)
        upwind_gap, traffic = _means(upwind, logs[:, None])[:, 0] - centre, self._roads.around(km)
        features = np.column_stack(
            [
                centre,
                variance,
                nearest_km,
                logs[distance.argmin(axis=1)] - centre,
                near_means[:, 0] - centre,
                _spread(near_means),
                wide_means[:, 0] - centre,
                _spread(wide_means),
                to_log(guesses[0]) - centre,
                upwind_gap,
                near_means[:, 3:],
                weather,
                np.full(len(km), self.evidence.local_hour),
                traffic,
            ]
        )
        hints = [
            centre - self.norm,
            np.full(len(km), np.nan),
            upwind_gap * np.minimum(weather[:, 3] / FULL_WIND, 1),
            traffic - _means(near, self._roads.around(field.km)[:, None])[:, 0],
        ]
        return Description(
            prior, features.astype(np.float16), nearest_km, near_means[:, 2], np.column_stack(hints)
        )

    def _weather(self, km: Array) -> Array:
        sky = self.evidence.sky
        squared = sum(np.subtract.outer(km[:, axis], sky.km[:, axis]) ** 2 for axis in (0, 1))
        return _means(np.asarray(1 / (squared + 25)), sky.values)


def _with_low_cost(described: Description, priors: Array) -> Description:
    described.hints[:, LOW_COST] = to_log(priors) - to_log(described.prior)
    return described


def _means(weights: Array, values: Array) -> Array:
    """Weighted means of each column over the rows that have it; NaN where none does."""
    present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(weights @ np.where(present, values, 0) / (weights @ present))


def _spread(moments: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(moments[:, 1] - moments[:, 0] ** 2, 0)))
