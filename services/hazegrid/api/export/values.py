"""Works out an export's values, holding only a day of history at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hazegrid.api.export.choices import Per
from hazegrid.api.export.plan import ESTIMATES, MEAN, Plan
from hazegrid.api.history import History, Hours
from hazegrid.api.history.hours import BITS, SUMMARY_FIELDS
from hazegrid.api.history.series import overlap
from hazegrid.domain.arrays import Array
from hazegrid.domain.scales import SCALES

COMPLETE = 0.75  # of a day's hours, or of a district's cells, for it to count


@dataclass(frozen=True)
class Sheet:
    """One span. Each column has an entry for each of the plan's cells or districts."""

    span: range
    columns: dict[str, Array]  # NaN where there is no value


def sheets(history: History, plan: Plan) -> Iterator[Sheet]:
    return _summaries(history, plan) if plan.summarises else _estimates(history, plan)


def _each_hour(history: History, plan: Plan) -> Iterator[Hours]:
    """Each of the plan's hours, with all its cells. What is not stored is not `estimated`."""
    region, cells = plan.region, plan.cells
    days = history.days(region.start_of(plan.hours.start), region.start_of(plan.hours.stop), cells)
    stored = ((day, row) for day in days for row in range(len(day.labels)))
    coming = next(stored, None)
    for hour in plan.hours:
        numbers, labels = np.zeros((SUMMARY_FIELDS, 1, len(cells)), np.int32), []
        if coming and region.hour_of((label := coming[0].labels[coming[1]]).time) == hour:
            day, row = coming
            at = slice(None) if len(day.cells) == len(cells) else cells.searchsorted(day.cells)
            numbers[:, 0, at], labels = day.numbers[:, row], [label]
            coming = next(stored, None)
        yield Hours(labels, cells, numbers)


def _estimates(history: History, plan: Plan) -> Iterator[Sheet]:
    for span, hour in zip(plan.spans, _each_hour(history, plan), strict=True):
        columns = {label: hour.column(name)[0] for label, name in ESTIMATES.items()}
        columns["level"] = SCALES[plan.region.scale].level(hour.column("pm25")[0])
        columns |= {name: hour.column(name)[0] for name in (*BITS, "disputed", "dispute")}
        editions = [label.edition for label in hour.labels]
        for name in ("provisional", "validated"):
            columns[name] = np.full(len(plan.cells), any(getattr(e, name) for e in editions))
        yield Sheet(span, columns)


class HourValues(NamedTuple):
    """Each has an entry for each place."""

    known: Array  # it has a value that counts
    pm25: Array  # 0 where it is not known, as is `mean`
    mean: Array
    disputed: Array  # of a district: any of its cells is, though the rest may make it known


def _known(history: History, plan: Plan) -> Iterator[HourValues]:
    districts = plan.districts or []
    sizes = np.array([len(each.cells) for each in districts], int)
    owners = np.repeat(np.arange(len(districts)), sizes)
    members = plan.cells.searchsorted(np.concatenate([owners[:0], *(d.cells for d in districts)]))
    for hour in _each_hour(history, plan):
        closed = not any(label.provisional for label in hour.labels)
        disputed = hour.column("disputed")[0] & closed
        known = (hour.column("estimated") & ~hour.column("stale"))[0] & ~disputed & closed
        pm25, mean = (hour.column(name)[0] * known for name in ("pm25", "mean"))
        if districts:
            count, pm25, mean, disputed = (
                np.bincount(owners, v[members], len(sizes)) for v in (known, pm25, mean, disputed)
            )
            known = (count > 0) & (count >= COMPLETE * sizes)
            pm25, mean = (total * known / count.clip(min=1) for total in (pm25, mean))
        yield HourValues(known, pm25, mean, disputed > 0)


class Tally:
    def __init__(self, places: int) -> None:
        self.total, self.hours, self.hours_above, self.days, self.days_above = np.zeros((5, places))
        self.hours_disputed = np.zeros(places)

    def add_hour(self, hour: HourValues, above: float) -> None:
        self.total += hour.mean
        self.hours += hour.known
        self.hours_above += hour.known & (hour.pm25.round(6) > above)
        self.hours_disputed += hour.disputed

    def add_day(self, day: "Tally", length: int, above: float) -> None:
        complete = day.hours >= COMPLETE * length
        self.total += day.total
        self.hours += day.hours
        self.hours_above += day.hours_above
        self.hours_disputed += day.hours_disputed
        self.days += complete
        self.days_above += complete & (day.mean > above)

    @property
    def mean(self) -> Array:
        """Rounded first, so that `days_above` agrees with the daily means that are written."""
        return np.where(self.hours, self.total / self.hours.clip(min=1), np.nan).round(1)

    def sheet(self, span: range, plan: Plan) -> Sheet:
        # Where nothing is known, a count of 0 would look like clean air.
        columns = {
            MEAN: self.mean,
            "hours": self.hours,
            "completeness": (self.hours / len(span)).round(3),
            "hours_above": np.where(self.hours, self.hours_above, np.nan),
            "complete_days": self.days,
            "days_above": np.where(self.days, self.days_above, np.nan),
            "hours_disputed": self.hours_disputed,
        }
        return Sheet(span, {name: columns[name] for name in (*plan.measures, plan.dispute_measure)})


def _summaries(history: History, plan: Plan) -> Iterator[Sheet]:
    places, above = len(plan.districts or plan.cells), np.inf if plan.above is None else plan.above
    hours, tally = _known(history, plan), Tally(places)
    for step in plan.spans if plan.per == Per.HOUR else plan.days:
        part = Tally(places)
        for _ in overlap(step, plan.hours):
            part.add_hour(next(hours), above)
        tally.add_day(part, len(step), above)
        if plan.per != Per.PERIOD:
            yield tally.sheet(step, plan)
            tally = Tally(places)
    if plan.per == Per.PERIOD:
        yield tally.sheet(plan.spans[0], plan)
