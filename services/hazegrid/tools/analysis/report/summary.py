"""Reads a period's maps once, and keeps what a report needs of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.districts import District, whole_city
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.geostat.lasting_errors import LastingErrors, lasting_levels
from hazegrid.geostat.nanstats import mean_of_known
from hazegrid.pipeline.api.export.choices import Format, Per
from hazegrid.pipeline.api.export.plan import ExportPlan
from hazegrid.pipeline.api.export.values import (
    MIN_COMPLETENESS,
    DistrictMeans,
    Totals,
    each_hour,
    final_values,
)
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.storage.history import History
from hazegrid.storage.history.series import stored_hours
from hazegrid.tools.analysis.readings import StationReadings
from hazegrid.tools.analysis.report.periods import Period

# On the log scale: the bias that all of a network's references, or all its sensors, may share.
REFERENCE_BIAS, SENSOR_BIAS = 0.03, 0.25
DAYS_PER_INDEPENDENT_DAY = 3  # episodes last, so missing days come in runs of similar ones
USUAL_DAILY_STD = 0.5  # on the log scale, for a period with too few days to tell


@dataclass(frozen=True)
class Summary:
    """One period of a region. The first of the `areas` is the whole city."""

    region: Region
    period: Period
    hours: range
    days: dict[date, range]
    areas: list[District]
    area_hours: Array  # [hour, area]: the mean in µg/m³, or NaN if the hour is not valid
    area_hours_with_disputed: Array  # the same, if disputed estimates are taken as they stand
    area_disputed: Array  # [area]: the hours in which any of its cells was disputed
    cells: Totals  # over the mapped cells
    cell_days_above: Array  # [threshold, mapped cell]
    readings: StationReadings

    @cached_property
    def times(self) -> list[datetime]:
        """The local start of each hour."""
        return [self.region.start_of(hour).astimezone(self.region.zone) for hour in self.hours]

    @property
    def is_complete(self) -> bool:
        return bool(np.isfinite(self.area_hours[:, 0]).mean() >= MIN_COMPLETENESS)

    @cached_property
    def area_days(self) -> Array:
        """[day, area]: each day's mean, or NaN if the day has too few valid hours."""
        means = []
        for hours in self.days.values():
            values = self.area_hours[hours.start - self.hours.start :][: len(hours)]
            is_complete = np.isfinite(values).sum(axis=0) >= MIN_COMPLETENESS * len(hours)
            means.append(np.where(is_complete, mean_of_known(values).round(1), np.nan))
        return np.array(means)

    @cached_property
    def errors(self) -> LastingErrors:
        """The lasting errors, judged by the references. Calibration ties other sensors to them."""
        readings, counted = self.readings, self.readings.working
        if not counted.any():
            raise UserError(f"{self.region.name} has no stored reading of {self.period.title}")
        if has_reference := (counted & readings.reference).any():
            counted &= readings.reference
        km, levels = self.region.cells.km(*readings.degrees[counted].T), readings.valid[:, counted]
        return LastingErrors(
            km, lasting_levels(levels), REFERENCE_BIAS if has_reference else SENSOR_BIAS
        )

    def gap_variance(self, completeness: Array | float) -> Array:
        """Returns the variance, on the log scale, that the missing hours add to a mean."""
        days = self.area_days[:, 0][np.isfinite(self.area_days[:, 0])]
        spread = to_log(days).var(ddof=1) if len(days) > 4 else USUAL_DAILY_STD**2
        independent = np.maximum(len(self.days) * completeness / DAYS_PER_INDEPENDENT_DAY, 1)
        return np.asarray((1 - completeness) * spread / independent)

    def interval(self, mean: float, cells: Array, weights: Array, completeness: float) -> Array:
        """Returns the 90% interval of a weighted mean over some cells."""
        if np.isnan(mean):
            return np.full(2, np.nan)
        variance = self.errors.over_area(self.region.cells.centres_km(cells), weights)
        return np.array(
            self.errors.interval(np.array(mean), variance + self.gap_variance(completeness))
        )

    def cell_intervals(self) -> tuple[Array, Array]:
        """Returns the 90% interval of the mean that a station would measure in each mapped cell."""
        km = self.region.cells.centres_km(self.region.mapped)
        parts = np.array_split(km, len(km) // 2000 + 1)
        variance = np.concatenate([*map(self.errors.at_places, parts)])
        gaps = self.gap_variance(self.cells.hours / len(self.hours))
        return self.errors.interval(self.cells.mean, variance + gaps)


def summarise(
    history: History,
    timeline: Timeline,
    region: Region,
    period: Period,
    districts: Sequence[District] = (),
    thresholds: Sequence[float] = (),
) -> Summary:
    """Reads a period by the rules of an export. Raises `UserError` if it has no valid hour."""
    start, end = period.first.isoformat(), period.end.isoformat()
    plan = ExportPlan(region, stored_hours(history, region), Format.CSV, Per.PERIOD, start, end)
    areas = [whole_city(region), *(each.within(region) for each in districts)]
    (hours,), average = plan.spans, DistrictMeans(plan.cells, areas)
    area_hours, disputed = np.full((len(hours), len(areas)), np.nan), np.zeros(len(areas), int)
    with_disputed = area_hours.copy()
    totals, days_above = Totals(len(plan.cells)), np.zeros((len(thresholds), len(plan.cells)), int)
    days, values = plan.days_of(hours), each_hour(history, plan)
    for day in days:
        part = Totals(len(plan.cells))
        for hour in (hour for hour in day if hour in plan.hours):
            part.add_hour(cells := final_values(stored := next(values)), np.inf)
            means = average(cells)
            area_hours[hour - hours.start] = np.where(means.known, means.mean, np.nan)
            disputed += means.disputed
            if means.disputed.any():
                means = average(final_values(stored, with_disputed=True))
            with_disputed[hour - hours.start] = np.where(means.known, means.mean, np.nan)
        totals.add_day(part, len(day), np.inf)
        for counts, threshold in zip(days_above, thresholds, strict=True):
            counts += part.is_complete(len(day)) & (part.mean > threshold)
    if np.isnan(area_hours[:, 0]).all():
        raise UserError(f"{region.name} has no valid hour in {period.title}")
    by_date = {plan.day_of(day.start): day for day in days}
    readings = StationReadings.read(timeline, hours)
    by_area = (areas, area_hours, with_disputed, disputed)
    return Summary(region, period, hours, by_date, *by_area, totals, days_above, readings)
