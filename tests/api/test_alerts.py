import json
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.cityfiles.city_file import read_region
from hazegrid.domain.districts import District, whole_city
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import HOUR
from hazegrid.domain.watches import check_districts
from hazegrid.messages.grid import Tick
from hazegrid.messages.public import Alert
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.runtime.host import Host
from hazegrid.storage.alerts import AlertLog, StandingAlerts
from hazegrid.storage.districts import save_districts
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


def archive(region=TOWN):
    save_region(store := Memory(), region)
    return HistoryWriter(store)


def alerts_of(maps, service=None, **marks):
    service = service or archive()
    tiles = (tile.model_copy(update=marks) for each in maps for tile in tiles_of(TOWN, each))
    sent = (message for tile in tiles for message in service.handle(tile))
    return [message for message in sent if message.topic == Topic.ALERTS]


def crossings(*maps):
    return summary(alerts_of(maps))


def summary(alerts):
    def what(alert):
        is_amended = alert.state == "raised" and alert.replaces and not alert.live
        return "amended" if is_amended else alert.withdrawn or alert.state

    return [((each.time - at(0)) // HOUR, what(each)) for each in alerts]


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


@pytest.mark.parametrize("age", [0, 1, 9])
def test_a_camera_raises_an_alert_but_clears_none(age):
    lowered = (observed(hour, 20, age=age, camera=-70) for hour in range(1, 5))
    maps = observed(0, 200, age=9, camera=150), *lowered, observed(5, 20), observed(6, 20)
    assert crossings(*maps) == [(0, "raised"), (6, "cleared")]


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


def test_an_alert_raised_by_what_proves_a_fault_is_withdrawn():
    maps = [observed(0, 200, dispute=1), observed(1, 10), observed(0, 10, 3)]
    assert crossings(*maps) == [(0, "raised"), (0, "corrected")]


@pytest.mark.parametrize(
    ("next_map", "expected"),
    [
        (observed(2, 10), [(2, "cleared")]),
        (observed(0, 9, 3), [(0, "corrected")]),
        (air(2, 99), []),
    ],
)
def test_an_alert_of_release_0_1_0_stands_without_being_repeated(next_map, expected):
    (raised,) = alerts_of([air(0, 150), observed(0, 150), observed(1, 10)], service := archive())
    code, alert = raised.id.rpartition("-")[2], json.loads(raised.encode())
    hour = {"pm25": 150, "low": 90, "high": 230, "stale": False, "heard": True}
    watch = {"newest": f"{at(1):%FT%TZ}", "looks": 1, "live": True, "revisions": {}}
    watch |= {"air": {code: {alert["time"]: hour}}, "raised": {code: alert}}
    (service := HistoryWriter(service.store)).load(json.dumps({"watch": watch}).encode())
    service.store.delete("regions/town/map-alert-journal.json")
    assert summary(alerts_of([next_map], service)) == expected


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


def test_nothing_is_live_while_a_server_catches_up_after_a_stop():
    alerts_of([air(0, 10)], service := archive())
    (raised,) = alerts_of([observed(0, 200)], service, catching_up=True)
    (cleared,) = alerts_of([observed(1, 10), air(2, 10), observed(2, 10)], service)
    assert (raised.live, cleared.state, cleared.live) == (False, "cleared", False)


LIVE_SMOKE = [air(0, 200), observed(0, 200)]


@pytest.mark.parametrize(
    ("maps", "expected"),
    [
        ([observed(0, 200), observed(0, 20, 3)], [(0, "corrected")]),
        ([observed(0, 200), observed(0, 70, 3)], [(0, "corrected")]),
        ([observed(0, 200), observed(0, 150, 3)], []),
        # It is not sure to be clean.
        ([observed(0, 200), observed(0, 20, 3, age=4)], []),
        ([observed(0, 200), observed(0, 20, 3, dispute=1)], []),
        ([observed(0, 200), observed(0, 20, 3, dispute=1), observed(0, 20, 4)], [(0, "corrected")]),
        # More readings came, and none was corrected.
        ([air(0, 200), air(0, 20, 2), observed(0, 20, 3), air(4, 70)], []),
        ([air(0, 200, age=1), observed(0, 200, age=1), observed(0, 20, 3), air(4, 70)], []),
        ([air(0, 200), observed(0, 20), air(1, 200)], [(1, "amended")]),
        # A small fall may yet be undone.
        ([observed(0, 76), observed(0, 74, 3), observed(0, 77, 4), air(4, 70)], []),
        ([observed(0, 76), observed(0, 74, 3), air(3, 70)], []),
        ([observed(0, 76), observed(0, 74, 3), air(4, 70)], [(0, "corrected")]),
        # A later hour is over too, but only on the readings that were corrected, or on its own.
        ([*LIVE_SMOKE, air(1, 190, age=1), observed(0, 20, 3)], [(0, "corrected")]),
        ([*LIVE_SMOKE, observed(1, 70), air(2, 90), observed(0, 20, 3)], [(2, "amended")]),
    ],
)
def test_a_revision_of_the_hour_that_raised_an_alert(maps, expected):
    assert crossings(*maps) == [(0, "raised"), *expected]


def test_a_backfill_of_any_age_amends_in_silence_and_then_withdraws():
    service, log = (service := archive()), AlertLog(service.store, "town")
    (raised,) = alerts_of([air(0, 200), observed(0, 200), observed(30, 99), air(2000, 70)], service)
    (amended,) = alerts_of([observed(0, 20, 3)], service, past=True)
    assert (amended.time, amended.pm25, amended.live) == (at(30), 99, False)
    assert log.standing().alerts == [amended]
    (ended,) = alerts_of([observed(30, 20, 3)], service, past=True)
    assert (ended.withdrawn, ended.live, ended.issued_at) == ("corrected", True, at(2000))
    assert log.missed(raised.id, 31 * 24 * HOUR, 10) == [amended, ended]
    assert alerts_of([observed(1999, 300)], service, past=True) == []


def test_damaged_history_stops_neither_maps_nor_a_new_alert():
    alerts_of([observed(hour, 200) for hour in range(20)], service := archive(town()))
    (week,) = (key for key in service.store.objects if "/weeks/" in key)
    service.store.put(week, b"damaged")
    save_region(service.store, TOWN)
    assert summary(alerts_of([air(20, 200)], service)) == [(20, "raised")]


def test_a_crash_repeats_the_same_alerts_although_the_settings_have_changed():
    service, maps = archive(), [air(0, 10), air(1, 200)]
    saved, sent = service.save(), alerts_of(maps, service)
    save_region(service.store, town(alerts=[SCHOOL | {"above": 5}]))
    (service := HistoryWriter(service.store)).load(saved)
    assert alerts_of(maps, service) == sent
    later = alerts_of([air(2, 200)], service)
    assert sorted(summary(later)) == [(0, "raised"), (1, "removed")]
    service.clean_up()
    assert not [key for key in service.store.objects if "journal" in key]


@pytest.mark.parametrize(("there", "expected"), [(200, "amended"), (10, "removed")])
def test_a_place_that_moves_keeps_its_alert_only_if_the_air_there_is_over(there, expected):
    moved = SCHOOL | {"lat": 39.95}
    both = {"cells": [CELL, TOWN.cells.at(moved["lat"], moved["lon"])]}
    alerts_of([air(0, [200, there], **both)], service := archive())
    save_region(service.store, town(alerts=[moved]))
    assert summary(alerts_of([air(0, [200, there], 2, **both)], service)) == [(0, expected)]


def test_a_24_hour_mean_needs_18_closed_hours_and_is_of_expected_values():
    service = archive(town(alerts=[SCHOOL | {"hours": 24}]))
    maps = [observed(hour, 100, age=4 * (hour == 3)) for hour in range(18)]
    assert alerts_of([*maps, air(18, 100)], service) == []
    (raised,) = alerts_of([observed(18, 100)], service)
    assert (raised.time, raised.pm25, raised.hours, raised.live) == (at(18), 102, 24, True)
    (cleared,) = alerts_of([observed(hour, 0) for hour in range(19, 40)], service)
    assert (cleared.time, cleared.pm25) == (at(30), 52)  # the second mean under 60


def test_a_correction_anywhere_in_its_day_withdraws_a_24_hour_alert():
    service = archive(town(alerts=[SCHOOL | {"hours": 24}]))
    maps = [observed(hour, 999 if hour == 2 else 40) for hour in range(20)]
    assert summary(alerts_of(maps, service)) == [(17, "raised")]
    assert summary(alerts_of([observed(2, 40, 3)], service)) == [(17, "corrected")]


def with_districts(*alerts):
    service = archive(region := town(alerts=alerts))
    outline = whole_city(region).geometry
    districts = {"North": [8, 9, 10, 11], "South": [0, 1, 2, 3]}
    save_districts(
        service.store, region, [District(n, outline, np.array(c)) for n, c in districts.items()]
    )
    return service


def south(hours, pm25, revision=2, **more):
    return observed(hours, pm25, revision, cells=[0, 1, 2, 3], **more)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, [(177, False)]),
        ({"age": [4, 0, 0, 0]}, [(202, False)]),
        ({"dispute": [0, 0, 0, 1]}, [(102, False)]),
        ({"dispute": [0, 0, 1, 1]}, [(177, True)]),
        ({"age": [4, 4, 0, 0]}, []),
    ],
)
def test_a_district_is_the_mean_of_most_of_its_cells(more, expected):
    service = with_districts({"district": "*", "above": 75})
    alerts = alerts_of([south(0, [100, 100, 100, 400], **more)], service)
    assert [(each.pm25, each.disputed) for each in alerts] == expected
    assert all((a.place, a.district, a.cell in (1, 2)) == ("South", "South", True) for a in alerts)


def test_a_districts_own_table_takes_the_place_of_that_for_all():
    own = {"district": "South", "name": "Old town", "above": 75}
    service = with_districts(own, {"district": "*", "above": 75})
    assert [each.place for each in alerts_of([south(0, 100)], service)] == ["Old town"]


def test_a_district_takes_in_a_revision_of_some_cells_and_is_not_cleared_by_doubt():
    service = with_districts({"district": "South", "above": 75})
    (raised,) = alerts_of([south(0, 50), observed(0, 250, 3, cells=[1])], service)
    assert raised.pm25 == 102
    doubted = [south(hour, [10, 10, 10, 200], dispute=[0, 0, 0, 1]) for hour in (1, 2)]
    assert alerts_of(doubted, service) == []
    assert summary(alerts_of([south(3, 10), south(4, 10)], service)) == [(4, "cleared")]


STEPS = st.tuples(
    st.integers(0, 1),
    st.sampled_from([10, 10, 70, 200]),
    st.sampled_from([0, 0, 0, 4]),
    st.integers(0, 2),
    st.sampled_from([0, 0, 0, 1]),
)


@settings(max_examples=25)
@given(st.lists(STEPS, max_size=20), st.data())
def test_alerts_alternate_slowly_and_a_crash_gives_the_same_ones_again(steps, data):
    maps, hours = [], 0
    for revision, (advance, pm25, age, back, dispute) in enumerate(steps, 1):
        hours += advance
        maps.append(air(hours, pm25, revision, age=age, dispute=dispute))
        maps += [observed(hours - back, pm25, revision, age=age, dispute=dispute)] if back else []
    alerts = alerts_of(maps)
    told = [each for each in alerts if each.live]
    assert [each.state for each in told] == (["raised", "cleared"] * 40)[: len(told)]
    assert all(
        b.time > a.time for a, b in pairwise(alerts) if b.state == "cleared" and not b.withdrawn
    )
    assert all(b.replaces == (a.id if a.state == "raised" else None) for a, b in pairwise(alerts))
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
        ([SCHOOL | {"district": "South"}], "exactly one of"),
        ([{"above": 75}], "exactly one of"),
        ([{"district": "South"}], "above is missing"),
        ([{"name": "school", "lat": 39.9, "above": 75}], "lon is missing"),
        ([SCHOOL | {"hours": 8}], "hours is 8"),
        ([SCHOOL | {"hours": 24, "chance": 0.5}], "takes no district or hours"),
        ([{"district": "*", "above": 75, "name": "All"}], "give no name"),
        ([{"station": "west", "above": 75}], "takes no above"),
        ([{"station": "*"}] * 2, "has two alerts"),
    ],
)
def test_a_faulty_place(tmp_path, alerts, cause):
    with pytest.raises(UserError, match=cause):
        city_with(tmp_path, *alerts)


@pytest.mark.parametrize(
    ("names", "wanted", "cause"),
    [
        ([], "*", "the city has none"),
        (["Podgórze", "Nowa Huta"], "podgorze", "did you mean Podgórze[?]"),
        (["Podgórze", "Nowa Huta"], "X", "it has Nowa Huta, Podgórze"),
        ([*map(str, range(501))], "*", "the limit is 500"),
    ],
)
def test_a_faulty_district(names, wanted, cause):
    region = town(alerts=[{"district": wanted, "above": 75}])
    with pytest.raises(UserError, match=cause):
        check_districts(region, [District(name, "", np.array([0])) for name in names])


def test_the_list_gives_each_district_a_position_and_stations_only_when_asked(site_of):
    site = site_of(region := town(alerts=[{"district": "*", "above": 75}, {"station": "*"}]))
    save_districts(site.store, region, [whole_city(region)])
    (of_air,) = alerts_of([air(0, 200)])
    fault = of_air.model_copy(update={"station_id": "west", "fault": "silent"})
    AlertLog(site.store, "town", fault.kind).save([fault], StandingAlerts.of([fault], at(0), 1))
    site.publish(air(0, 10))
    client = site.replica()
    usual, asked = (client.get(f"/v1/alerts{query}").json() for query in ("", "?about=stations"))
    (place,) = usual["places"]
    assert (place["district"], place["lat"]) == ("town", pytest.approx(39.9, abs=0.06))
    assert (usual["standing"], usual["alerts"]) == ([], [])
    assert [each["station_id"] for each in asked["standing"] + asked["alerts"]] == ["west"] * 2
