"""Daily totals of the error, before fusion, at stations held out from the prior and the forest."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.quantiles import HIGH, LOW, MEDIAN
from hazegrid.domain.status import HeldOut
from hazegrid.messages.learner import Samples

DAYS_KEPT, WEEK_DAYS = 30, 7

# The number of readings, the summed absolute errors in µg/m³ of the forest and of plain kriging
# (None if unknown), and the number of readings that fell inside the 90% interval.
Totals = tuple[float, float, float | None, float]


class Scorecard(BaseModel):
    """The held-out errors of the last `DAYS_KEPT` days that had labels, by local date."""

    totals: dict[date, Totals] = {}

    def add(self, samples: Samples, quantiles: Array) -> None:
        """Scores an hour's labels against their residuals' predicted quantiles, [row, level]."""
        region, truth = samples.settings, np.maximum(samples.truth, 0)
        day = region.start_of(samples.hour).astimezone(region.zone).date()
        values = from_log(to_log(samples.prior)[:, None] + quantiles)
        error, plain = (abs(each - truth).sum() for each in (values[:, MEDIAN], samples.kriged))
        inside = ((values[:, LOW] <= truth) & (truth <= values[:, HIGH])).sum()
        before = self.totals.get(day, (0, 0, 0, 0))
        self.totals[day] = _sum([before, (len(truth), error, plain, inside)])
        self.totals = dict(sorted(self.totals.items())[-DAYS_KEPT:])

    def until(self, time: datetime) -> "Scorecard":
        """Returns a copy without the days dated more than one day after `time`.

        Such days exist only if the region's clock ran ahead and was then set back.
        """
        last = time.date() + timedelta(days=1)  # the local date may be a day ahead of UTC's
        return Scorecard(totals={day: each for day, each in self.totals.items() if day <= last})

    @property
    def days(self) -> dict[date, HeldOut]:
        """The mean errors of each day."""
        return {day: _means([totals]) for day, totals in self.totals.items()}

    @property
    def week(self) -> HeldOut | None:
        """The mean errors over the last seven days that had labels, or None if no day had any."""
        return _means([*self.totals.values()][-WEEK_DAYS:]) if self.totals else None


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
