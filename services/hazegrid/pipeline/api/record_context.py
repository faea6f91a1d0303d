"""Describes the period of the map's latest tests: its days, its air, and the stations tested."""

from collections.abc import Iterable
from datetime import date

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.domain.region import Region
from hazegrid.domain.series import DAY, SeriesDay
from hazegrid.domain.status import TrackRecord

WEEK_DAYS = 7  # as in `TrackRecord.week`
MIN_COVERED = 0.5  # the share of the tests whose days must still have stored readings


class WeekReadings(BaseModel):
    """The readings that passed screening on the days of `record.week`."""

    mean: float = Field(description="At the kind of station that was tested, in µg/m³.")
    tested_stations: int = Field(description="How many stations of that kind had readings.")
    by_references: bool = Field(
        description="Whether every day was tested against reference stations. If not, the tests "
        "cannot show an error that all the low-cost sensors share."
    )
    usual_stations: int = Field(description="How many stations of any kind a typical hour had.")


class WeekContext(BaseModel):
    """What is needed to judge `record.week` by."""

    first_day: date
    last_day: date
    days: int = Field(description="How many days of that period had tests.")
    readings: WeekReadings | None = Field(description="Null if the period is too long ago.")


def week_context(
    region: Region, record: TrackRecord, series: Iterable[SeriesDay], references: frozenset[str]
) -> WeekContext | None:
    """Returns the context of the record's week, or None if nothing has been tested."""
    if not (days := sorted(record.days)[-WEEK_DAYS:]):
        return None
    # By local day and hour: the count and the sum of the readings of references, and of all.
    totals: dict[date, list[tuple[int, float, int, float]]] = {}
    reported: set[str] = set()
    for stored in series:
        hours = range(stored.day * DAY, (stored.day + 1) * DAY)
        dates = [region.start_of(hour).astimezone(region.zone).date() for hour in hours]
        is_reference = np.array([each in references for each in stored.stations], bool)
        used = ~np.isnan(stored.corrected) & [each in days for each in dates]
        values = np.where(used, stored.corrected, 0).clip(0)
        sums = (
            each.sum(axis=0) for each in (used[is_reference], values[is_reference], used, values)
        )
        for day, hour in zip(dates, zip(*sums, strict=True), strict=True):
            if hour[2]:
                totals.setdefault(day, []).append(hour)
        reported.update(stored.stations[row] for row in np.flatnonzero(used.any(axis=1)))

    readings = None
    covered, tests = (sum(record.days[day].readings for day in each) for each in (totals, days))
    if totals and covered >= MIN_COVERED * tests:
        by_references = all(any(hour[0] for hour in each) for each in totals.values())
        table = np.concatenate([*totals.values()])
        count, total = table.sum(axis=0)[:2] if by_references else table.sum(axis=0)[2:]
        readings = WeekReadings(
            mean=round(total / count, 1),
            tested_stations=len(reported & references if by_references else reported),
            by_references=by_references,
            usual_stations=round(np.median(table[:, 2])),
        )
    return WeekContext(first_day=days[0], last_day=days[-1], days=len(days), readings=readings)
