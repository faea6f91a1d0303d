"""What `/v1/trust` says of the stations, and of the period of the map's tests."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from hazegrid.domain.series import SeriesDay
from hazegrid.domain.status import HeldOut, StationStatus, TrackRecord
from hazegrid.pipeline.api.record_context import WeekReadings, week_context
from hazegrid.pipeline.api.stations import StationIndex
from tests.support.cities import MIDDLE, town

TOWN = town(timezone="Asia/Shanghai")
FIRST = date(2025, 3, 1)
START = TOWN.hour_of(datetime(2025, 3, 1, tzinfo=TOWN.zone))
SCORE = HeldOut(readings=48, error=5, interpolation_error=6, inside=0.9)
RECORD = TrackRecord(days={FIRST + timedelta(days): SCORE for days in range(-3, 7)})


def series(**stations):
    """Each station has a function from the hours since the week began to its reading."""
    for day in range(START // 24 - 1, START // 24 + 9):
        hours = range(24 * day - START, 24 * day + 24 - START)
        pm25 = np.array([[*map(each, hours)] for each in stations.values()], np.float32)
        flags = np.zeros(pm25.shape, np.uint8)
        yield SeriesDay(day=day, stations=[*stations], pm25=pm25, corrected=pm25, flags=flags)


def test_the_mean_is_of_the_references_on_the_weeks_local_days():
    days = series(own=lambda hour: 30 if 0 <= hour < 168 else 900, cheap=lambda _: 60)
    context = week_context(TOWN, RECORD, days, frozenset(["own", "unheard"]))
    assert (context.first_day, context.last_day, context.days) == (FIRST, date(2025, 3, 7), 7)
    assert context.readings == WeekReadings(
        mean=30, tested_stations=1, by_references=True, usual_stations=2
    )


@pytest.mark.parametrize("first_hour", [100, 999])
def test_a_reference_that_missed_days_does_not_vouch_for_the_week(first_hour):
    days = series(own=lambda hour: 60 if hour >= first_hour else np.nan, cheap=lambda _: 60)
    readings = week_context(TOWN, RECORD, days, frozenset(["own"])).readings
    assert (readings.mean, readings.by_references) == (60, False)


def test_a_week_whose_readings_are_mostly_gone_has_only_its_dates():
    days = series(own=lambda hour: 30 if hour >= 96 else np.nan)
    assert week_context(TOWN, RECORD, days, frozenset()).readings is None
    assert week_context(TOWN, TrackRecord(), [], frozenset()) is None


def test_a_station_that_the_clock_finds_silent_is_given_that_reason():
    time = datetime(2025, 3, 1, tzinfo=UTC)
    station = StationStatus(**MIDDLE | {"name": "", "kind": "reference"}, time=time, flag="stuck")
    (row,), current_from = StationIndex([station]).rows, time + timedelta(hours=7)
    listed = row.status(TOWN, TOWN.hour_of(time) + 10, current_from)
    assert (row.condition(None), row.condition(current_from)) == ("flagged", "silent")
    assert (listed.visit, listed.visit_reasons) == ("It has sent nothing for 10 hours.", ["silent"])
