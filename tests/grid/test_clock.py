"""A wall clock that goes wrong must not end a region, and one that is put right restores it."""

import pytest

from hazegrid.cli.wiring import service_named
from hazegrid.messages.grid import ListReadings
from hazegrid.messages.public import Estimates
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.runtime.host import Host
from hazegrid.storage.alerts import AlertLog
from tests.support.cities import MIDDLE, STATIONS, all_read, at, reading, town
from tests.support.pipeline import Pipeline

YEAR = 8760
PLACE = {"lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}
REGION = town(alerts=[{"name": "school", "above": 100, **PLACE}])
CELL = REGION.cells.at(**PLACE)


@pytest.fixture
def live(tmp_path):
    """It has run for six hours, and hour 0 is open."""
    pipeline = Pipeline(tmp_path, REGION, at(-6), cells=[CELL])
    pipeline.hosts[Topic.INFERENCE] = Host(service_named("api"), pipeline.store)
    pipeline.send(stations=STATIONS)
    run(pipeline, range(-5, 1))
    return pipeline


def run(pipeline, hours, level=50, wall_clock_ahead=0):
    """As each hour opens, the readings of the one before come."""
    for hour in hours:
        pipeline.tick(at(hour + wall_clock_ahead))
        wobble = hour % 3
        receipt = pipeline.send(
            readings=all_read(hour - 1, *(level + n + wobble for n in (-5, 0, 5)))
        )
        assert (receipt.used, receipt.refusals) == (3, [])


def shown_now(pipeline, hour):
    """The hour that the API gives for "now", and whether it is stale."""
    pipeline.restart()
    found = MapReader(pipeline.store, lambda: at(hour)).hour(REGION, None)
    return found.metadata.time, bool(found.columns["stale"][0])


def held_readings(pipeline, start, stop):
    first = REGION.hour_of(at(0))
    listing = pipeline.inquire(
        ListReadings, stations=["middle"], start=first + start, stop=first + stop
    )
    return {each.time: each.pm25 for each in listing.listing.readings}


def check_revisions_rise(pipeline):
    last = {}
    for tile in (Estimates.model_validate_json(e.value) for e in pipeline.log[Topic.INFERENCE]):
        assert tile.revision > last.get(tile.time, 0)
        last[tile.time] = tile.revision


@pytest.mark.parametrize("hours", [YEAR, 49, -YEAR, -5, -30 * YEAR])
def test_a_lone_tick_that_readings_do_not_bear_out_changes_nothing(live, hours):
    issued = len(live.log[Topic.INFERENCE])
    live.tick(at(hours))
    live.restart()
    assert (len(live.log[Topic.INFERENCE]), live.grid().tick.time) == (issued, at(0))
    run(live, [1])
    assert shown_now(live, 1) == (at(1), False)


@pytest.mark.parametrize("ahead", [YEAR, -YEAR])
def test_readings_keep_the_clock_going_while_every_tick_is_a_year_out(live, ahead):
    run(live, range(1, 8), wall_clock_ahead=ahead)
    assert live.estimate(at(6), MIDDLE).measured
    assert shown_now(live, 7 + ahead) == (at(6), ahead > 0)


def test_after_a_long_stop_the_first_readings_confirm_the_time(live):
    live.tick(at(500))
    assert live.send(readings=[*all_read(1), *all_read(2)]).used == 6  # a gateway's backlog
    run(live, [500])
    assert shown_now(live, 500) == (at(500), False)
    assert [*held_readings(live, 0, 3)] == [at(1), at(2)]


@pytest.mark.parametrize("stations_too", [False, True])
@pytest.mark.parametrize("ahead", [5, 40, 100, YEAR])
def test_a_region_recovers_when_its_clock_is_put_right(live, ahead, stations_too):
    before = held_readings(live, -6, 0)
    if stations_too:
        run(live, range(ahead, ahead + 3), level=200)
    for hour in range(ahead, ahead + 4):
        live.tick(at(hour))
    assert live.grid().tick.time == at(ahead + 3)

    run(live, [1, 2, 3])
    assert shown_now(live, 3) == (at(3), False)
    assert held_readings(live, -6, 0) == before
    assert live.send(readings=[reading("west", -3, 47)]).used == 1
    assert live.estimate(at(-3), MIDDLE).pm25 == before[at(-3)]

    run(live, [4], level=300)
    run(live, range(5, 9))
    alerts = AlertLog(live.store, "town").between(at(-6), at(2 * YEAR))
    in_order = [each.state for each in sorted(alerts, key=lambda each: each.id)]
    assert in_order == ["raised", "cleared"] * (1 + stations_too)
    assert MapReader(live.store, None).history(REGION).read(at(7)).columns["measured"].all()
    assert live.learner().state.next_rebuild <= REGION.hour_of(at(8 + 24))
    check_revisions_rise(live)


def test_nothing_is_lost_if_the_stations_go_back_with_a_wrong_clock(live):
    live.send(readings=all_read(0))
    before = held_readings(live, -6, 1)
    run(live, [-20 * YEAR, 1 - 20 * YEAR])
    run(live, [2])
    assert held_readings(live, -6, 1) == before
    assert live.estimate(at(0), MIDDLE).measured
    assert shown_now(live, 2) == (at(2), False)
    check_revisions_rise(live)


def test_a_server_whose_clock_is_behind_does_not_show_an_old_map_as_current(live):
    assert shown_now(live, -4)[0] >= at(-1)


@pytest.mark.parametrize(("setting", "is_stale"), [({}, True), ({"stale_after_hours": 12}, False)])
def test_a_city_sets_how_old_is_stale_but_old_evidence_clears_no_alert(live, setting, is_stale):
    live.region = region = REGION.model_copy(update=setting)
    run(live, [1, 2], level=300)
    for hour in range(3, 16):
        live.tick(at(hour))
        live.send(readings=all_read(hour - 8, 20 + hour, 22 + hour, 24 + hour) * (hour >= 10))
    live.tick(at(15.1))
    now = MapReader(live.store, lambda: at(15)).hour(region, None).columns
    assert (now["evidence_age_hours"][0], now["stale"][0]) == (8, is_stale)
    assert now["pm25"][0] < 75
    assert len(AlertLog(live.store, "town").standing().alerts) == 1
    assert MapReader(live.store, lambda: at(20)).hour(region, None).columns["stale"][0]
