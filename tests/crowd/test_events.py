"""Reports become events, through the real services."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.domain.columns import FEATURES
from hazegrid.domain.devices import device_code
from hazegrid.messages.learner import decode_learner_input
from hazegrid.messages.public import Event
from hazegrid.messages.topics import Topic
from hazegrid.storage import blocks
from hazegrid.storage.events import find_events
from tests.support.cities import BETWEEN, EAST, STATIONS, WEST, all_read, at, town
from tests.support.pipeline import Pipeline

# `at(0)` is 20:00 in Beijing, the last hour of the bin that starts at `at(-2)`.


def started(folder):
    pipeline = Pipeline(folder, town(), at(0.9))
    pipeline.send(stations=STATIONS, readings=[r for h in range(-6, 0) for r in all_read(h)])
    return pipeline


@pytest.fixture
def live(tmp_path):
    return started(tmp_path)


def report(device, kind="smoke", hours=0.5, place=BETWEEN):
    where = {"lat": place["lat"], "lon": place["lon"]}
    return {"device_id": device, "type": kind, "time": at(hours).isoformat(), **where}


def published(pipeline):
    return [Event.model_validate_json(each.value) for each in pipeline.log[Topic.EVENTS]]


def standing(pipeline):
    return find_events(pipeline.store, town(), town().hour_of(at(0)))


def described(pipeline, hours):
    """What the learner was last told of the reported cell."""
    for envelope in reversed(pipeline.log[Topic.LEARNER]):
        tile = decode_learner_input(envelope.value)
        if tile.type == "cell-features" and tile.hour == town().hour_of(at(hours)):
            return tile, town().cells.at(**BETWEEN)
    raise AssertionError


def test_the_third_device_makes_an_event(live):
    receipt = live.send(reports=[report("a"), report("a", hours=-1.5), report("b", hours=-2)])
    assert (receipt.used, receipt.duplicate, published(live)) == (2, 1, [])
    live.restart()
    live.send(reports=[report("c", " Smoke ")])
    (event,) = published(live)
    assert (event.reported, event.devices, event.start, event.end) == ("smoke", 3, at(0), at(4))
    assert event.cell == town().cells.at(**BETWEEN)
    assert event.confidence < 0.25  # they are all new
    assert standing(live) == [event]


@pytest.mark.parametrize(
    "third", [report("c", "dust"), report("c", hours=-2.5), report("c", place=EAST), report("a")]
)
def test_they_must_agree_on_time_place_and_type(live, third):
    live.send(reports=[report("a"), report("b"), third])
    assert published(live) == []


def test_neighbours_across_a_cells_edge_make_an_event(live):
    cells = town().cells
    edge = cells.west + 8 * cells.step_degrees[0]
    places = [BETWEEN | {"lon": edge + degrees} for degrees in (-0.0002, -0.0001, 0.0003)]
    assert len({cells.at(**place) for place in places}) == 2
    live.send(reports=[report(str(n), place=place) for n, place in enumerate(places)])
    assert [event.devices for event in published(live)] == [3]


def test_reports_across_a_time_bins_edge_make_an_event(live):
    live.send(reports=[report(str(minutes), hours=-2 + minutes / 60) for minutes in (-2, -1, 1)])
    assert [(event.devices, event.start) for event in published(live)] == [(3, at(-2))]


@settings(max_examples=10)
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from(["haze", "dust", "jam"]))))
def test_the_stream_gives_what_a_count_over_the_whole_log_does(tmp_path_factory, said):
    pipeline = started(tmp_path_factory.mktemp("events"))
    for device, kind in said:
        pipeline.send(reports=[report(device, kind)])
    counts = {kind: len({d for d, k in said if k == kind}) for _, kind in said}
    assert {e.reported: e.devices for e in standing(pipeline)} == {
        kind: count for kind, count in counts.items() if count >= 3
    }


@pytest.mark.parametrize(("kind", "sign"), [("smoke", 1), ("haze", 1), ("clear air", -1)])
def test_an_event_is_evidence_from_the_hour_that_completes_it(live, kind, sign):
    live.send(
        reports=[report(d, kind, hours) for d, hours in zip("abc", (-2, -2, -1), strict=True)]
    )
    precisions = []
    for hours in (-2, -1, 0):
        tile, cell = described(live, hours)
        precisions.append(tile.events.precision[cell])
    assert precisions[0] == 0 < precisions[2] < precisions[1]
    assert tile.events.residual[cell] * sign > 0
    assert tile.events.precision[town().cells.at(39.94, 116.31)] < precisions[2] / 10


def test_a_jam_and_a_feed_both_reach_the_forest_as_traffic(live):
    def traffic():
        tile, cell = described(live, 0)
        return float(tile.features[cell, FEATURES.index("traffic")])

    road = {"time": at(0.2).isoformat(), **BETWEEN}
    assert live.send(traffic=[road | {"status": "Green"}] * 2).duplicate == 1
    assert traffic() == 0
    live.send(reports=[report(device, "traffic jam") for device in "abc"])
    assert traffic() == pytest.approx(published(live)[0].confidence, abs=0.01)
    live.send(traffic=[road | {"status": "red"}])
    assert traffic() == 1


def test_a_thousand_new_devices_are_no_surer_than_three(live):
    live.send(reports=[report(str(number)) for number in range(3)])
    receipt = live.send(reports=[report(str(number)) for number in range(3, 1000)])
    assert {refusal.code for refusal in receipt.refusals} == {"limit"}
    assert {event.confidence for event in published(live)} == {published(live)[0].confidence}


def test_a_launch_day_crowd_can_still_make_an_event_and_one_voice_cannot_unmake_it(live):
    live.send(reports=[report("early", "clear"), *(report(str(n), "jam") for n in range(40))])
    live.send(reports=[report(f"later {n}") for n in range(3)])
    assert {event.reported for event in standing(live)} == {"jam", "smoke"}


def test_an_overruled_event_leaves_the_map_with_its_devices(live):
    first = [report(f"a{n}", "clear", 0.5) for n in range(3)]
    others = [report(str(n), "jam") for n in range(20)]
    live.send(reports=first + others + [report(device, hours=-2) for device in "xyz"])
    assert "smoke" not in {event.reported for event in standing(live)}
    tile, cell = described(live, -2)
    assert tile.events.precision[cell] > 0  # in its own hour, nobody had said otherwise
    live.ask("erase", device_code("x"), at(0.6))
    assert described(live, -2)[0].events.precision[cell] == 0


def test_travel_is_checked_however_late_and_however_often_it_comes(live):
    live.send(reports=[report("a", hours=h / 7, place=WEST) for h in range(-3, 5)])
    late = [report("a", hours=-5.1, place=WEST), report("a", hours=-5.11, place=EAST)]
    hourly = [report("b", hours=-5, place=WEST), report("b", hours=-5, place=EAST)]
    for _ in range(2):
        assert [r.record for r in live.send(reports=late + hourly).refusals] == ["reports[1]"]


def test_impossible_travel_is_refused_and_a_drive_is_not(live):
    far = [report("a", place=WEST), report("a", hours=0.51, place=EAST)]
    drive = [report("b", place=WEST), report("b", hours=0.75, place=EAST)]
    receipt = live.send(reports=far + drive)
    assert [(r.record, r.code) for r in receipt.refusals] == [("reports[1]", "impossible-travel")]
    devices = live.crowd().devices
    assert devices[device_code("a")].odds < devices[device_code("b")].odds / 2


@pytest.mark.parametrize("action", ["block", "erase"])
def test_an_event_that_loses_its_third_device_is_withdrawn(live, action):
    live.send(reports=[report(device) for device in "abc"])
    if action == "block":
        blocks.block(live.store, device_code("c"))
    live.ask(action, device_code("c"), at(0.6))
    tile, cell = described(live, 0)
    assert (published(live)[-1].devices, standing(live), tile.events.precision[cell]) == (0, [], 0)
    again = live.send(reports=[report("c")])
    assert again.refusals[0].code == {"block": "blocked", "erase": "erased"}[action]


def test_a_bad_report_costs_no_other_and_shows_nobody(live):
    secret = {"device_id": "my-phone", "lat": 39.912345, "lon": 116.412345}
    bad = [{"type": "fog"}, {"lon": 12.12345}, {"time": "2025-03-01"}, {"lat": "39.912345N"}]
    bad += [{"time": at(-60).isoformat()}, {"time": at(9).isoformat()}]
    receipt = live.send(reports=[report("") | secret | each for each in [*bad, {}]])
    assert (receipt.used, receipt.refused) == (1, len(bad))
    live.send(reports=report("") | secret)
    assert json.loads(live.log[Topic.REJECTED][-1].value)["code"] == "malformed"
    sent = b"".join(e.value for topic in Topic if topic != Topic.INGEST for e in live.log[topic])
    assert b"my-phone" not in sent
    assert b"12345" not in sent


@given(st.integers(0, 47), st.sampled_from(["Europe/London", "Asia/Kathmandu", "UTC"]))
def test_time_bins_follow_the_local_clock_and_leave_no_gap(hours, zone):
    region = town(timezone=zone)
    for start in (datetime(2025, 3, 29, tzinfo=UTC), datetime(2025, 10, 25, tzinfo=UTC)):
        hour = region.hour_of(start) + hours
        found = region.time_bin(hour)
        assert hour in found
        assert {region.time_bin(each) for each in found} == {found}
        assert region.start_of(found.start).astimezone(region.zone).hour % 3 == 0
