"""Late, repeated, corrected and missing readings."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.messages.public import Estimates
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.grid.records.measurements import MeasurementLog
from tests.support.cities import BETWEEN, EAST, MIDDLE, all_read, at, reading


def width(estimate):
    return estimate.high - estimate.low


def test_no_reading_means_no_map(live):
    live.tick(at(5))
    assert live.log[Topic.INFERENCE] == []


def test_a_station_cell_shows_its_reading_and_others_lie_between(live):
    live.send(readings=all_read(-1, middle=50.3))
    station, between = live.estimate(at(-1), MIDDLE), live.estimate(at(-1), BETWEEN)
    assert (station.pm25, station.measured, station.level) == (50.3, True, 2)
    assert 40 < between.pm25 < 60
    assert (between.measured, between.method, between.validated) == (False, "prior", False)
    assert between.low < 25 < 90 < between.high


def test_now_is_a_provisional_forecast_while_stations_run_behind(live):
    live.send(readings=all_read(-3))
    then, now = live.estimate(at(-3), MIDDLE), live.estimate(at(0), MIDDLE)
    assert (now.provisional, now.evidence_age_hours, now.stale) == (True, 3, False)
    assert not now.measured
    assert now.pm25 == pytest.approx(50, abs=1)
    assert width(now) > width(then)
    live.tick(at(1))
    assert live.estimate(at(1), MIDDLE).stale
    assert not live.estimate(at(0), MIDDLE).provisional


def test_the_first_station_to_report_does_not_repaint_the_city(live):
    live.send(readings=[*all_read(-2, 20, 20, 200), reading("west", -1, 22)])
    east = live.estimate(at(-1), EAST)
    assert east.pm25 == pytest.approx(200, rel=0.1)
    assert (east.measured, east.evidence_age_hours) == (False, 1)


def test_issued_at_can_take_a_correction_back(live):
    for value in (70, 74):
        live.send(readings=[reading("middle", -1, value)])
    live.send(readings=[reading("middle", -1, 70, issued_at=at(0.1).isoformat())])
    assert live.estimate(at(-1), MIDDLE).pm25 == 70


@given(st.lists(st.integers(1, 6), min_size=1, max_size=20))
def test_the_latest_issue_wins_in_any_order(issues):
    log = MeasurementLog()
    for issue in issues:
        log.add(0, 7, 0, (issue * 10.0,), issued=issue, now=100)
    assert log.table(0).values.tolist() == [[max(issues) * 10.0]]


def test_pollutants_may_arrive_in_separate_records(live):
    live.send(readings=[reading("middle", -1, 70), reading("middle", -1, None, no2=30)])
    assert live.estimate(at(-1), MIDDLE).pm25 == 70


@pytest.mark.parametrize(
    ("hours", "codes"),
    [(-49, ["too-late"]), (-48, []), (1, []), (1.1, ["ahead"])],
)
def test_the_window_of_time(live, hours, codes):
    receipt = live.send(readings=[reading("middle", hours, 30)])
    assert [refusal.code for refusal in receipt.refusals] == codes
    assert live.estimate(at(1), MIDDLE) is None  # no reading moves the clock


def test_finer_readings_are_averaged_once_complete(live):
    quarters = [reading("middle", -2 + i / 4, 10 * (i + 1)) for i in range(6)]
    live.send(readings=quarters)
    whole, half = live.estimate(at(-2), MIDDLE), live.estimate(at(-1), MIDDLE)
    assert (whole.pm25, whole.measured, half.measured) == (25, True, False)
    live.send(readings=[reading("middle", -0.5, 70), reading("middle", 0, 90)])
    assert (live.estimate(at(-1), MIDDLE).pm25, live.estimate(at(0), MIDDLE).pm25) == (60, 90)


def test_a_station_outside_the_box_still_informs_it(live):
    outside = {"station_id": "out", "lat": 40.3, "lon": 116.4}
    live.send(stations=[outside], readings=[reading("out", -1, 80)])
    assert live.estimate(at(-1), BETWEEN).pm25 == 80


def test_after_weeks_of_downtime_the_map_is_stale(live):
    live.send(readings=all_read(-1))
    live.restart()
    for hour in range(1997, 2001):  # with no reading to confirm it, the jump takes three hours
        live.tick(at(hour))
    now = live.estimate(at(2000), BETWEEN)
    assert (now.stale, now.evidence_age_hours) == (True, 2001)
    assert now.low < 15 < 150 < now.high


def test_a_fresh_sensor_does_not_push_lagging_stations_off_the_map(live):
    sensor = {"station_id": "sensor", "kind": "low-cost", **BETWEEN}
    live.send(stations=[sensor], readings=[*all_read(-3, 200, 200, 200), reading("sensor", 0, 15)])
    assert live.estimate(at(0), MIDDLE).pm25 > 150
    live.send(stations=[{"station_id": "sensor", "name": "Renamed", **BETWEEN}])
    live.tick(at(5))
    live.send(readings=[reading("sensor", 4, 15)])
    assert not live.estimate(at(4), BETWEEN).measured


def test_a_distant_station_does_not_keep_a_silent_city_current(live):
    far = {"station_id": "far", "lat": 41.1, "lon": 116.4}
    live.send(stations=[far], readings=[*all_read(-6, 200, 200, 200), reading("far", -1, 10)])
    estimate = live.estimate(at(-1), MIDDLE)
    assert (estimate.stale, estimate.evidence_age_hours) == (True, 5)
    assert estimate.high > 60


def test_a_long_stop_still_closes_the_hour_that_was_open(live):
    live.send(readings=all_read(0))
    live.tick(at(60))
    live.send(readings=all_read(60))
    assert (live.estimate(at(0), MIDDLE).provisional, len(live.samples())) == (False, 1)


def test_a_backlog_costs_a_few_maps_a_batch_and_settles_at_the_next_tick(live):
    for hour in range(-40, -20):
        live.send(readings=all_read(hour))
    assert len(live.log[Topic.INFERENCE]) <= 20 * 5
    live.tick(at(0.01))
    assert live.estimate(at(-10), MIDDLE).evidence_age_hours == 11


def test_a_mistaken_issued_at_does_not_block_a_correction(live):
    live.send(readings=[reading("middle", -1, 70, issued_at=at(8).isoformat())])
    live.send(readings=[reading("middle", -1, 74, unit=None)])
    assert live.estimate(at(-1), MIDDLE).pm25 == 74


def test_a_tiles_quick_encoding_is_that_of_its_schema(live):
    live.send(readings=all_read(-1))
    sent = live.log[Topic.INFERENCE][-1].value
    assert json.loads(sent) == Estimates.model_validate_json(sent).model_dump(mode="json")
    assert sent.startswith(b'{"version":1,')
