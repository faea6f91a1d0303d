import json
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.cityfiles.city_file import read_region
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import HOUR
from hazegrid.messages.grid import Tick
from hazegrid.messages.public import Alert
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.runtime.host import Host
from hazegrid.storage.alerts import AlertLog
from hazegrid.storage.regions import find_region, save_region
from tests.api.maps import Memory, hour_map, tiles_of
from tests.support.cities import STATIONS, all_read, at, town, write_city
from tests.support.pipeline import Pipeline
from tests.support.processes import eventually

SCHOOL = {"name": "<script>school", "lat": 39.93, "lon": 116.40, "above": 75}
TOWN = town(alerts=[SCHOOL])
CELL = TOWN.cells.at(SCHOOL["lat"], SCHOOL["lon"])


def air(hours, pm25, revision=1, **more):
    return hour_map(
        TOWN, hours, pm25, revision=revision, **{"cells": [CELL], "provisional": True} | more
    )


def archive():
    save_region(store := Memory(), TOWN)
    return HistoryWriter(store)


def alerts_of(maps, service=None):
    service = service or archive()
    sent = (m for each in maps for tile in tiles_of(TOWN, each) for m in service.handle(tile))
    return [message for message in sent if message.topic == Topic.ALERTS]


def crossings(*maps):
    return [((each.time - at(0)) // HOUR, each.state) for each in alerts_of(maps)]


def observed(hours, pm25, revision=2, **more):
    """A closed hour, with its readings in."""
    return air(hours, pm25, revision, provisional=False, **more)


@pytest.mark.parametrize(("parked", "since", "expected"), [(200, 10, []), (10, 200, ["raised"])])
def test_old_hours_that_were_parked_and_sent_again_fire_nothing(parked, since, expected):
    def hours(numbers, pm25):
        maps = (each for n in numbers for each in (air(n, pm25), observed(n, pm25)))
        for tile in (tile for each in maps for tile in tiles_of(TOWN, each)):
            tile.clock_set_at = at(-9) if tile.provisional else None
            yield tile

    service, tiles = archive(), [*hours([0], 10), *hours(range(4, 10), since)]
    sent = [m for tile in (*tiles, *hours([1, 2, 3], parked)) for m in service.handle(tile)]
    assert [each.state for each in sent if each.topic == Topic.ALERTS] == expected


def test_air_that_hovers_at_the_threshold_raises_one_alert():
    hours = enumerate([75, 76, 70, 80, 61, 59, 77, 59, 59, 59, 76])
    assert crossings(*(observed(*each) for each in hours)) == [
        (1, "raised"),
        (8, "cleared"),
        (10, "raised"),
    ]


def test_stale_air_neither_raises_nor_clears():
    assert crossings(air(0, 200, age=4)) == []
    silence = [observed(hours, 10, age=4) for hours in range(1, 6)]
    assert crossings(air(0, 200), *silence, observed(6, 10), observed(7, 10)) == [
        (0, "raised"),
        (7, "cleared"),
    ]


@pytest.mark.parametrize("dispute", [1, 2, 3])
def test_a_disputed_hour_clears_nothing_and_is_not_one_of_the_calm_ones(dispute):
    doubted = [observed(hours, 0, dispute=dispute) for hours in range(1, 5)]
    start = [observed(0, 150), *doubted, observed(5, 10)]
    assert crossings(*start, observed(6, 10, dispute=dispute), observed(7, 10)) == [(0, "raised")]
    assert crossings(*start, air(7, 10, dispute=dispute), observed(6, 10)) == [(0, "raised")]
    assert crossings(*start, observed(6, 10)) == [(0, "raised"), (6, "cleared")]


def test_a_disputed_hour_raises_by_its_median_once_and_says_so():
    assert crossings(observed(0, 70, dispute=1)) == []  # though its interval is over the threshold
    settled = [observed(0, 300, 3), observed(1, 300), observed(2, 10), observed(3, 10)]
    alerts = alerts_of([observed(0, 200, dispute=1), *settled])
    assert [(a.state, a.disputed) for a in alerts] == [("raised", True), ("cleared", False)]


def test_a_dispute_settled_as_smoke_raises_unless_the_air_is_known_to_have_cleared():
    doubted, smoke = observed(0, 20, dispute=1), observed(0, 400, 3)
    assert crossings(doubted, air(1, 20), smoke) == [(0, "raised")]
    assert crossings(doubted, observed(1, 20, dispute=1), smoke) == [(0, "raised")]
    assert crossings(doubted, observed(1, 20), smoke) == []


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_dispute_settled_as_calm_clears_without_waiting_for_more_hours(order):
    doubted = [observed(0, 150), observed(1, 5, dispute=2), observed(2, 5, dispute=2)]
    first, second = (observed(hours, 5, 3) for hours in order)
    assert crossings(*doubted, first) == [(0, "raised")]
    assert crossings(*doubted, first, second) == [(0, "raised"), (2, "cleared")]


def test_an_alert_raised_by_what_proves_a_fault_clears():
    maps = [observed(0, 200, dispute=1), observed(1, 10), observed(0, 10, 3)]
    assert crossings(*maps) == [(0, "raised"), (1, "cleared")]


def test_an_alert_and_a_calm_hour_from_before_there_were_disputes_still_count():
    alerts_of([observed(0, 150), observed(1, 10)], service := archive())
    then = {"estimates": "air", "observed": "heard", "id_sequence": "looks"}
    added = {"disputed", "min_id_time", "clock_set_at"}

    def as_released(fields):
        return {then.get(name, name): value for name, value in fields.items() if name not in added}

    released = json.loads(service.save(), object_hook=as_released)["content"]
    (service := HistoryWriter(service.store)).load(json.dumps(released).encode())
    assert [each.state for each in alerts_of([observed(2, 10)], service)] == ["cleared"]


def test_hours_with_no_map_do_not_count_as_calm():
    assert crossings(air(0, 200), observed(9, 10)) == [(0, "raised")]


def test_a_late_revision_fires_unless_it_is_old_or_overtaken():
    assert crossings(air(5, 10), observed(4, 200)) == [(4, "raised")]
    assert crossings(air(5, 10), observed(1, 200), observed(4, 10), observed(3, 200)) == []
    assert crossings(air(5, 10), air(5, 200, 2, cells=[0]), air(5, 200, 3)) == [(5, "raised")]


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([80], [(0, "raised")]),  # though the forecast for now is under the threshold
        ([100, 100, 66, None, None, None], [(0, "raised")]),
        ([100, 50, 50, 50], [(0, "raised"), (2, "cleared")]),
    ],
)
def test_readings_raise_and_clear_but_a_fading_forecast_does_not(tmp_path, readings, expected):
    pipeline = Pipeline(tmp_path, TOWN, at(-30))
    pipeline.hosts[Topic.INFERENCE] = Host(HistoryWriter, pipeline.store)
    pipeline.send(stations=STATIONS)
    for hour, pm25 in enumerate([20, 30] * 15 + readings, -30):
        pipeline.tick(at(hour + 1))
        pipeline.send(readings=all_read(hour, pm25, pm25, pm25) if pm25 else [])
    alerts = [Alert.model_validate_json(each.value) for each in pipeline.log[Topic.ALERTS]]
    assert [((each.time - at(0)) // HOUR, each.state) for each in alerts] == expected
    assert all(each.live for each in alerts)


def test_one_raised_in_the_warm_up_is_said_again_once_live():
    alerts = alerts_of([air(0, 200, provisional=False), air(1, 200), air(2, 200)])
    assert [(each.state, each.live) for each in alerts] == [("raised", False), ("raised", True)]


def test_a_place_that_is_no_longer_watched_stops_standing():
    alerts_of([air(0, 200)], service := archive())
    assert len(AlertLog(service.store, "town").standing().alerts) == 1
    save_region(service.store, town())
    alerts_of([air(1, 200)], service)
    assert AlertLog(service.store, "town").standing().alerts == []


STEPS = st.tuples(
    st.integers(0, 1),
    st.sampled_from([10, 10, 70, 200]),
    st.sampled_from([0, 0, 0, 4]),
    st.integers(0, 2),
    st.sampled_from([0, 0, 0, 1]),
)


@given(st.lists(STEPS, max_size=20), st.data())
def test_alerts_alternate_slowly_and_a_crash_gives_the_same_ones_again(steps, data):
    maps, hours = [], 0
    for revision, (advance, pm25, age, back, dispute) in enumerate(steps, 1):
        hours += advance
        maps.append(air(hours, pm25, revision, age=age, dispute=dispute))
        maps += [observed(hours - back, pm25, revision, age=age, dispute=dispute)] if back else []
    alerts = alerts_of(maps)
    assert [each.state for each in alerts] == (["raised", "cleared"] * 10)[: len(alerts)]
    assert all(b.time > a.time for a, b in pairwise(alerts) if b.state == "cleared")
    assert not any(each.disputed for each in alerts if each.state == "cleared")
    assert [each.id for each in alerts] == sorted({each.id for each in alerts})

    cut, service = data.draw(st.integers(0, len(maps))), archive()
    before, saved = alerts_of(maps[:cut], service), service.save()
    alerts_of(maps[cut:], service)
    (service := HistoryWriter(service.store)).load(saved)
    assert before + alerts_of(maps, service) == alerts  # with the fuser's repeats too
    assert [*AlertLog(service.store, "town").between(at(-9), at(99))] == alerts


def test_alerts_reach_the_topic_the_stream_and_the_query(site_of):
    site, published = site_of(TOWN), []
    site.bus.follow(Topic.ALERTS, published.append)
    client = site.replica()

    def next_alert(events):
        return next(each for each in events if each["type"] == "alert")

    with site.listening(client) as events:
        site.publish(air(0, 200))
        raised = next_alert(events)
    assert (raised["place"], raised["state"], raised["pm25"]) == (SCHOOL["name"], "raised", 200)
    with site.listening(other := site.replica()) as events:
        assert next(events)["id"] == raised["id"]  # it stands, so a newcomer is told

    site.publish(observed(0, 200), observed(1, 10), observed(2, 10), air(3, 90))
    eventually(lambda: len(published) == 3)
    with site.listening(other, raised["event_id"]) as events:
        assert [each["state"] for each in islice(events, 2)] == ["cleared", "raised"]
    first = client.get("/v1/alerts?limit=2").json()
    rest = client.get("/v1/alerts", params={"after": first["next"]}).json()
    assert [each["state"] for each in first["alerts"]] == ["raised", "cleared"]
    assert (rest["alerts"], rest["next"]) == (first["standing"], None)
    assert client.get("/v1/alerts?bbox=116.3,39.85,116.31,39.86").json()["alerts"] == []


def city_with(folder, *alerts):
    with (write_city(folder, town(), STATIONS, []) / "city.toml").open("a") as file:
        for alert in alerts:
            file.write("[[alerts]]\n" + "".join(f"{k} = {v!r}\n" for k, v in alert.items()))
    return read_region(folder)


def test_places_reach_the_store_but_no_private_message(tmp_path):
    save_region(store := Memory(), region := city_with(tmp_path, SCHOOL))
    assert find_region(store, "town") == region == TOWN
    assert (
        b"school" not in Tick(region="town", id="", time=at(0), settings=region, live=True).encode()
    )


@pytest.mark.parametrize(
    ("alerts", "cause"),
    [
        ([SCHOOL | {"lat": 116.4, "lon": 39.93}], "school: .* look swapped"),
        ([SCHOOL | {"clear_below": 80}], "clear_below is higher"),
        ([SCHOOL | {"above": -1}], "above is -1"),
        ([SCHOOL, SCHOOL], "two alerts above 75"),
    ],
)
def test_a_faulty_place(tmp_path, alerts, cause):
    with pytest.raises(UserError, match=cause):
        city_with(tmp_path, *alerts)
