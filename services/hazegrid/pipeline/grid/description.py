"""Describes a place by the evidence around it: its prior, and the forest's features.

Coordinates are not among them, because the forest would memorise stations.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.sources import LOW_COST
from hazegrid.geostat.kriging import from_roots
from hazegrid.pipeline.grid.evidence import Evidence, Field
from hazegrid.pipeline.grid.prior.lessons import Tuning
from hazegrid.pipeline.grid.prior.prior import Guess, Prior
from hazegrid.pipeline.grid.records.traffic import Roads

FULL_WIND = 3.0  # m/s, from which what lies upwind counts in full


class Description(NamedTuple):
    prior: Array
    features: Array
    nearest_km: Array
    age: Array  # of the evidence, weighted by nearness
    hints: Array  # for the fuser, in the order of `HINTS`
    plume: Array  # the share of the prior that is a confirmed plume's


class Describer:
    def __init__(self, evidence: Evidence, tuning: Tuning, roads: Roads, norm: float) -> None:
        self.evidence, self.tuning, self._roads, self.norm = evidence, tuning, roads, norm
        self.prior = Prior(evidence.field, evidence.sky.wind, tuning, roads.cells)

    def only(self, kept: Array) -> "Describer":
        """From some of the stations alone."""
        field = self.evidence.field.only(kept)
        return self if len(field) == len(self.evidence.field) else self._of(field)

    def places(self, km: Array) -> Description:
        described = self._describe(km, guess := self.prior.at(km))
        if trusted := self._trusted:
            described.hints[:, LOW_COST] = to_log(guess.pm25) - to_log(trusted.prior.at(km).pm25)
        elif not self.evidence.field.reference.all():
            described.hints[:, LOW_COST] = 0  # they make the prior, so they have no move from it
        return described

    def stations(self) -> Description:
        """Each trusted station's place, as if it did not exist. Needs two or more stations."""
        field = self.evidence.field
        rows = self._describe(field.km, self.prior.left_out())
        # The sensors were corrected against the references, so those must leave that too.
        for group in field.held_out_groups:
            other = self._of(field.corrected_without(group))
            for column, own in zip(
                rows, other._describe(field.km, other.prior.left_out()), strict=True
            ):
                column[field.group == group] = own[field.group == group]
        return Description(*(column[field.trusted] for column in rows))

    def _of(self, field: Field) -> "Describer":
        return Describer(replace(self.evidence, field=field), self.tuning, self._roads, self.norm)

    @cached_property
    def _trusted(self) -> "Describer | None":
        trusted = self.evidence.field.trusted
        return self.only(trusted) if trusted.any() and not trusted.all() else None

    def _describe(self, km: Array, guess: Guess) -> Description:
        field, reach = self.evidence.field, guess.reach
        prior, east, north = guess.pm25.astype(np.float32), reach.east, reach.north
        centre, logs = to_log(prior), to_log(field.pm25)

        distance = reach.distance
        if not reach.heard.all():
            distance = np.where(reach.heard, distance, np.inf)
        nearest_km = distance.min(axis=1).astype(np.float32)
        near, wide = 1 / (distance**2 + 1), 1 / (distance + 20)
        weather = self._weather(km)
        downwind = np.nan_to_num(east * weather[:, 4:5] + north * weather[:, 5:6])
        upwind = near * np.maximum(downwind, 0) / (distance + 1)

        moments = np.column_stack([logs, logs**2])
        change = logs - to_log(field.before)
        others = to_log(field.pollutants[:, 1:])
        others[:, 0] -= logs
        near_means = _means(near, np.column_stack([moments, field.age, change, others]))
        wide_means = _means(wide, moments)
        upwind_gap, traffic = _means(upwind, logs[:, None])[:, 0] - centre, self._roads.around(km)
        features = np.column_stack(
            [
                centre,
                reach.variance,
                nearest_km,
                logs[distance.argmin(axis=1)] - centre,
                near_means[:, 0] - centre,
                _spread(near_means),
                wide_means[:, 0] - centre,
                _spread(wide_means),
                to_log(from_roots(reach.roots)) - centre,
                upwind_gap,
                near_means[:, 3:],
                weather,
                np.full(len(km), self.evidence.local_hour),
                np.nan_to_num(traffic),
                guess.land,
            ]
        )
        hints = [
            centre - self.norm,
            np.full(len(km), np.nan),
            upwind_gap * np.minimum(weather[:, 3] / FULL_WIND, 1),
            traffic - reach.weights @ self._roads.around(field.km),
        ]
        return Description(
            prior=prior,
            features=features.astype(np.float16),
            nearest_km=nearest_km,
            age=near_means[:, 2],
            hints=np.column_stack(hints),
            plume=guess.plume / (guess.pm25 + 1e-9),
        )

    def _weather(self, km: Array) -> Array:
        sky = self.evidence.sky
        squared = sum(np.subtract.outer(km[:, axis], sky.km[:, axis]) ** 2 for axis in (0, 1))
        return _means(np.asarray(1 / (squared + 25)), sky.values)


def _means(weights: Array, values: Array) -> Array:
    """Weighted means of each column over the rows that have it; NaN where none does."""
    present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(weights @ np.where(present, values, 0) / (weights @ present))


def _spread(moments: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(moments[:, 1] - moments[:, 0] ** 2, 0)))
