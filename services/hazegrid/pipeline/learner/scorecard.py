"""Daily totals of the forest's error at stations that it was not shown."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.quantiles import HIGH, LOW, MEDIAN
from hazegrid.domain.status import HeldOut
from hazegrid.messages.learner import Samples

DAYS_KEPT = 30

# Readings, the map's error, plain kriging's if that is known, and truths inside the interval.
Totals = tuple[float, float, float | None, float]


class Scorecard(BaseModel):
    totals: dict[date, Totals] = {}

    def add(self, told: Samples, residuals: Array) -> None:
        """`residuals` are each row's predicted quantiles."""
        region, truth = told.settings, np.maximum(told.truth, 0)
        day = region.start_of(told.hour).astimezone(region.zone).date()
        values = from_log(to_log(told.prior)[:, None] + residuals)
        fresh = (
            len(truth),
            abs(values[:, MEDIAN] - truth).sum(),
            abs(told.kriged - truth).sum(),
            ((values[:, LOW] <= truth) & (truth <= values[:, HIGH])).sum(),
        )
        self.totals[day] = _sum([self.totals.get(day, (0, 0, 0, 0)), fresh])
        self.totals = dict(sorted(self.totals.items())[-DAYS_KEPT:])

    def until(self, time: datetime) -> "Scorecard":
        """Without the days that were scored while the region's clock was wrongly ahead."""
        last = time.date() + timedelta(days=1)  # in any zone
        return Scorecard(totals={day: each for day, each in self.totals.items() if day <= last})

    @property
    def days(self) -> dict[date, HeldOut]:
        return {day: _means([totals]) for day, totals in self.totals.items()}

    @property
    def week(self) -> HeldOut | None:
        return _means([*self.totals.values()][-7:]) if self.totals else None


def _sum(totals: Sequence[Totals]) -> Totals:
    count, error, plain, inside = np.array(totals, float).sum(axis=0).tolist()
    return count, error, None if np.isnan(plain) else plain, inside


def _means(totals: Sequence[Totals]) -> HeldOut:
    count, error, plain, inside = _sum(totals)
    return HeldOut(
        readings=count,
        error=round(error / count, 2),
        interpolation_error=None if plain is None else round(plain / count, 2),
        inside=round(inside / count, 3),
    )
