"""Averages the maps over a period, or over an area in each hour, exactly as an export does.

Each local day's result is cached under the revisions of its hours. A query therefore reads only the
history's headers, and the days that are new or revised.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple, TypeVar

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.districts import District
from hazegrid.pipeline.api.cache import SizedCache
from hazegrid.pipeline.api.export.plan import ExportPlan
from hazegrid.pipeline.api.export.values import (
    DistrictMeans,
    HourValues,
    Totals,
    each_hour,
    final_values,
    values_so_far,
)
from hazegrid.storage.history import History, HourStack
from hazegrid.storage.history.hours import HourLabel
from hazegrid.storage.history.series import overlap

Check = Callable[[], None]
Day = TypeVar("Day")

MAX_SUMS_BYTES, MAX_CURVES_BYTES = 40_000_000, 10_000_000


class DaySums(NamedTuple):
    """One day's sum of PM2.5 and count of known hours, for each cell and then for each area."""

    total: Array
    hours: Array


class CurveHour(NamedTuple):
    """An area's mean in one hour. It is `disputed` if it needed disputed cells to be complete."""

    hour: int
    mean: float | None
    provisional: bool
    disputed: bool


class Averages:
    """Computes and caches averages. Its methods call `check` before each hour that they read."""

    def __init__(self) -> None:
        self._sums = SizedCache[DaySums](MAX_SUMS_BYTES)
        self._curves = SizedCache[list[CurveHour]](MAX_CURVES_BYTES)

    def totals(
        self, history: History, plan: ExportPlan, areas: list[District], check: Check
    ) -> Totals:
        """Returns the totals over a plan's period, for each of its cells and then for each area."""
        over_areas, places = DistrictMeans(plan.cells, areas), len(plan.cells) + len(areas)

        def add_up(hours: Iterator[HourStack]) -> tuple[DaySums, int]:
            day = Totals(places)
            for cells in map(final_values, hours):
                both = map(np.concatenate, zip(cells, over_areas(cells), strict=True))
                day.add_hour(HourValues(*both), np.inf)
            sums = DaySums(day.total.copy(), day.hours.astype(np.uint8))
            return sums, sums.total.nbytes + sums.hours.nbytes

        totals = Totals(places)
        for day in _each_day(self._sums, history, plan, areas, add_up, check):
            totals.total += day.total
            totals.hours += day.hours
        return totals

    def curve(self, history: History, plan: ExportPlan, check: Check) -> list[CurveHour]:
        """Returns the mean of a plan's one district in each of its hours that has a map."""
        assert plan.districts
        over_area = DistrictMeans(plan.cells, plan.districts)

        def mean_of(hour: HourStack) -> CurveHour:
            (label,), values = hour.labels, partial(values_so_far, hour)
            mean, disputed = area_mean(over_area, values)
            return CurveHour(plan.region.hour_of(label.time), mean, label.provisional, disputed)

        def means_of(hours: Iterator[HourStack]) -> tuple[list[CurveHour], int]:
            means = [mean_of(hour) for hour in hours if hour.labels]
            return means, 250 * len(means)

        days = _each_day(self._curves, history, plan, plan.districts, means_of, check)
        return [hour for day in days for hour in day]


def area_mean(
    over_area: DistrictMeans, values: Callable[[bool], HourValues]
) -> tuple[float | None, bool]:
    """Returns one area's mean in an hour, and whether it needed disputed cells to be complete.

    `values` is told whether to include disputed cells. The mean is None if too few cells are known.
    """
    area = over_area(values(False))
    if needs_disputed := bool(area.disputed[0] and not area.known[0]):
        area = over_area(values(True))
    return (float(area.mean.round(1)[0]), needs_disputed) if area.known[0] else (None, False)


def _each_day(
    cache: SizedCache[Day],
    history: History,
    plan: ExportPlan,
    areas: list[District],
    compute: Callable[[Iterator[HourStack]], tuple[Day, int]],
    check: Check,
) -> Iterator[Day]:
    """Yields a result for each local day of a plan, in order, from the cache if it is there.

    `compute` takes a day's hours, and returns the result and its size in bytes.
    """
    region, days = plan.region, [overlap(day, plan.hours) for day in plan.days]
    subject = _digest(region.model_dump_json().encode(), *(each.cells.tobytes() for each in areas))
    # Labels are read before maps, so a result is never older than its key says.
    labels = _labels(history, plan)
    keys = {day: _digest(subject, repr([day, *map(labels.get, day)]).encode()) for day in days}
    cached = {day: found for day in days if (found := cache.get(keys[day])) is not None}
    for is_cached, group in groupby(days, cached.__contains__):
        run = [*group]
        if is_cached:
            yield from map(cached.pop, run)
            continue
        # Missing days are read together, because a stored day overlaps two local ones.
        start, end = (region.start_of(hour).isoformat() for hour in (run[0].start, run[-1].stop))
        hours = each_hour(history, replace(plan, start=start, end=end), check)
        for day in run:
            result, size = compute(islice(hours, len(day)))
            cache.put(keys[day], result, size)
            yield result


def _labels(history: History, plan: ExportPlan) -> dict[int, HourLabel]:
    """Returns the labels of a plan's stored hours by hour number, without reading any cell."""
    start, end = map(plan.region.start_of, (plan.hours.start, plan.hours.stop))
    days = history.days(start, end, cells=np.zeros(0, int))
    return {plan.region.hour_of(label.time): label for day in days for label in day.labels}


def _digest(*parts: bytes) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8) + part)
    return digest.digest()
