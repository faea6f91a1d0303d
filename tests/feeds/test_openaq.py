import json
import random
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
import yaml
from scipy.spatial import cKDTree

from hazegrid.domain.records import Station
from hazegrid.domain.status import StationStatus
from hazegrid.pipeline.ingest.feeds import openaq, selector
from hazegrid.pipeline.ingest.feeds.openaq import OpenAQ, SensorHour, truly_hourly
from hazegrid.storage.status import save_stations
from tests.feeds.services import HOUR, Answer, hourly, location
from tests.support.cities import NOON, at, town

POLL = OpenAQ.period


def test_the_recorded_replies(services, replica, recorded):
    albuquerque = town(bbox=(-106.7, 35.0, -106.5, 35.2), timezone="America/Denver")
    services.instead["locations"].append(Answer(recorded("openaq/locations.json")))
    services.instead["/3920/hours"].append(Answer(recorded("openaq/measurements.json")))
    sent = replica(OpenAQ, albuquerque).poll(datetime(2023, 10, 16, 15, tzinfo=UTC))
    place = {"lat": 35.1353, "lon": -106.584702}
    assert sent.stations == [
        {"station_id": "openaq-2178", "name": "Del Norte", "kind": "reference", **place}
    ]
    assert sent.values == {
        ("openaq-2178", "2023-10-16T12:00:00+00:00"): 6,
        ("openaq-2178", "2023-10-16T13:00:00+00:00"): 7.5,
    }
    listing, hours = services.requests  # and none for the gases, which are in ppm
    west, south, east, north = map(float, listing.query["bbox"].split(","))
    assert west < -106.7 < -106.5 < east < 0 < south < 35.0 < 35.2 < north
    assert hours.query["datetime_from"] == "2023-10-02T15:00Z"  # with no zone, it would be local


def test_a_recorded_reply_of_todays_shape(services, replica, recorded):
    (exchange,) = yaml.safe_load(recorded("openaq/list_sensor_measurements_3.yml"))[
        "http_interactions"
    ]
    services.locations = [location(1, 39.9, 116.4)]
    services.instead["hours"].append(Answer(body := exchange["response"]["body"]["string"]))
    sent = replica(OpenAQ).poll(datetime(2023, 3, 8, 12, tzinfo=UTC))
    assert [*sent.values.values()] == [row["value"] for row in json.loads(body)["results"]]
    assert sent.readings[0]["time"] == "2023-03-07T05:00:00+00:00"


def test_only_fixed_working_stations_near_the_box_are_taken(services, replica):
    services.locations = [
        location(1, 39.90, 116.35, monitor=False),
        location(2, 39.90, 116.40),
        location(3, 39.90, 116.45, isMobile=True),
        location(4, 39.91, 116.45, last=at(-30 * 24)),
        location(5, 39.92, 116.45, sensors=[]),
        location(6, None, None),
        location(7, 40.05, 116.40),  # 11 km outside
        location(8, 40.05, 116.45, monitor=False),
        "nonsense",
    ]
    for number in range(1, 9):
        services.hours[number * 10] = [hourly(at(-2), 40)]
    one = replica(OpenAQ)
    kinds = [(s["station_id"], s["kind"]) for s in one.poll(NOON).stations]
    assert one.status.left_out == {
        "unreadable": 2,
        "mobile": 1,
        "closed": 1,
        "no-pm25": 1,
        "outside": 1,
    }
    assert kinds == [("openaq-2", "reference"), ("openaq-7", "reference"), ("openaq-1", "low-cost")]


def test_a_bad_row_loses_nothing_else(services, replica):
    services.locations = [location(1, 39.9, 116.4)]
    rows = [
        hourly(at(-11), 400, samples=4, flagged=True),
        hourly(at(-10), 40, samples=4),
        hourly(at(-9), None, samples=4),
        hourly(at(-8), -999, samples=4),
        hourly(at(-7), "high", samples=4),
        hourly(at(-6), 0.035, "mg/m³", samples=4),
        hourly(at(-5), 0.035, "ppm", samples=4),
        hourly(at(-4), 90, samples=2),
        hourly(at(-3), -1.5, samples=3),
        hourly(at(-2), float("nan"), samples=4),
        hourly(at(-1), 50, samples=4) | {"period": None},
        hourly(at(0), 50, samples=4),  # not over yet
    ]
    services.instead["hours"].append(Answer({"results": rows}))
    one = replica(OpenAQ)
    before = one.metric("left_out_rows_total", reason="invalid") or 0
    assert [*one.poll(NOON).values.values()] == [40, 35, -1.5]
    assert one.status.left_out == {
        "flagged": 1,
        "no-value": 1,
        "invalid": 2,
        "unreadable": 3,
        "incomplete": 1,
        "out-of-period": 1,
    }
    assert one.metric("left_out_rows_total", reason="invalid") == before + 2


def test_a_retired_sensor_that_fails_does_not_cost_its_site_the_working_one(services, replica):
    sensors = [{"id": number, "parameter": {"name": "pm25"}} for number in (9, 10)]
    services.locations = [location(1, 39.9, 116.4, sensors=sensors)]
    services.hours[10] = [hourly(at(-2), 40)]
    services.instead["/9/"].append(Answer("", 404))
    assert [*replica(OpenAQ).poll(NOON).values.values()] == [40]


def air(hours):
    """Simulated hourly PM2.5 until noon, as a series."""
    draw = random.Random(1)
    values = [round(12 * draw.lognormvariate(0, 0.2) + ago % 50 / 5) for ago in range(hours)]
    return pd.Series(values, [at(hour - hours) for hour in range(hours)], float)


def labelled_daily(series):
    return [hourly(start, pm25, percent=2400) for start, pm25 in series.dropna().items()]


def test_an_hourly_monitor_that_is_labelled_daily_is_taken(services, replica):
    services.locations = [location(1, 39.9, 116.4)]
    services.hours[10] = labelled_daily(hours := air(200))
    one = replica(OpenAQ)
    assert len(one.poll(NOON - HOUR).readings) == 199
    assert [*one.poll(NOON).values.values()] == [hours.iloc[-1]]
    services.hours[10].append(hourly(at(23), 15, percent=2400))  # it has become a daily one
    assert not one.poll(at(24)).readings


@pytest.mark.parametrize(
    "means",
    [
        lambda hours: hours.iloc[-1:],
        lambda hours: hours.resample("D").mean().iloc[:-1],
        lambda hours: hours.resample("D").transform("mean"),
        lambda hours: hours.rolling(24).mean().round(),
    ],
    ids=["alone", "once a day", "repeated", "running"],
)
def test_a_days_mean_is_not_an_hours_and_a_feed_of_them_fails(services, replica, caplog, means):
    services.locations = [location(1, 39.9, 116.4)]
    services.hours[10] = rows = labelled_daily(means(air(200)))
    assert not (one := replica(OpenAQ)).poll(NOON).readings
    assert (one.status.failure, one.status.left_out) == ("empty", {"not-hourly": len(rows)})
    assert f"left out: {len(rows)} not-hourly" in caplog.text


def test_londons_real_hours_are_told_from_their_running_means(beijing):
    readings = pd.read_csv(beijing.parent / "london-2018/readings.csv.gz", parse_dates=["time"])
    stations = readings.pivot_table("pm25", "time", "station_id").asfreq("h")
    verdicts = set()
    for _, hours in stations.items():
        for is_hourly, series in ((True, hours), (False, hours.rolling(24).mean().round())):
            for first in range(24, len(series) - 96, 192):
                if len(rows := labelled_daily(series.iloc[first : first + 96])) > 72:
                    verdicts.add(
                        (is_hourly, bool(truly_hourly([*map(SensorHour.model_validate, rows)])))
                    )
    assert verdicts == {(True, True), (False, False)}


def test_an_hour_that_is_flagged_after_it_was_sent_is_reported(services, replica, caplog):
    services.locations = [location(1, 39.9, 116.4)]
    services.hours[10] = [hourly(at(-2), 400)]
    assert replica(OpenAQ).poll(NOON).readings
    services.hours[10] = [hourly(at(-2), 400, flagged=True)]
    assert not replica(OpenAQ).poll(NOON + POLL).readings
    assert f"flagged hours of openaq-1 that are in use, from {at(-2).isoformat()}" in caplog.text


def test_stations_that_lag_by_different_times_each_give_every_hour_once(services, replica):
    lags = {1: 2, 2: 46, 3: 72, 4: 200}
    services.locations = [location(n, 39.9, 116.3 + n / 100, last=NOON) for n in lags]
    sent = []
    for now in (0, 1, 2, 130):  # the last after an outage
        for n, lag in lags.items():
            services.hours[n * 10] = [hourly(at(hour), 30) for hour in range(-205, now - lag)]
        for batch in (one := replica(OpenAQ)).poll(at(now)).batches:
            times = [datetime.fromisoformat(each["time"]) for each in batch.get("readings", [])]
            is_late = batch["mode"] == "backfill"
            assert all((time < at(now - 47)) == is_late for time in times)
            assert not is_late or (
                not batch.get("stations") and max(times) - min(times) < 24 * HOUR
            )
            sent += [(each["station_id"], each["time"]) for each in batch.get("readings", [])]
        assert one.metric("newest_seconds") == at(now - 3).timestamp()
    assert sorted(sent) == [
        (f"openaq-{n}", at(hour).isoformat())
        for n, lag in lags.items()
        for hour in range(-205, 130 - lag)
    ]


@pytest.mark.parametrize("found", [1001, ">1000", None])
def test_paging_needs_no_count(services, replica, found):
    services.found = found
    closed = [location(n, 39.9, 116.4, last=at(-9000)) for n in range(2, 1002)]
    services.locations = [*closed, location(1, 39.9, 116.4)]
    services.hours[10] = [hourly(at(-2), 40)]
    assert [*replica(OpenAQ).poll(NOON).values.values()] == [40]
    assert [each.query["page"] for each in services.asked("locations")] == ["1", "2"]


def test_late_and_corrected_hours_are_sent_and_nothing_else_again(services, replica):
    services.locations = [location(1, 39.9, 116.4)]
    hours = services.hours[10] = [hourly(at(-3), 70), hourly(at(-2), 60)]
    assert len(replica(OpenAQ).poll(NOON).readings) == 2
    hours[0]["value"] = 74
    hours.append(hourly(at(-40), 20))
    assert sorted(replica(OpenAQ).poll(NOON + POLL).values.values()) == [20, 74]
    assert not replica(OpenAQ).poll(NOON + 2 * POLL).readings
    hours[0]["value"] = 70
    (back,) = replica(OpenAQ).poll(NOON + 3 * POLL).readings
    assert (back["pm25"], back["issued_at"]) == (70, (NOON + 3 * POLL).isoformat())


def test_a_station_that_always_fails_starves_no_other(services, replica):
    services.locations = [location(n, 39.9, 116.3 + n / 100) for n in range(1, 6)]
    services.hours[40] = services.hours[50] = [hourly(at(-2), 40)]
    for sensor in (10, 20, 30):
        services.instead[f"/{sensor}/"] += [Answer("", 500)] * 8
    one = replica(OpenAQ)
    assert not one.poll(NOON).readings
    assert len(one.poll(NOON + timedelta(minutes=1)).readings) == 2


def test_failing_monitors_neither_starve_low_cost_sensors_nor_fail_the_feed(services, replica):
    services.locations = [location(n, 39.9, 116.3 + n / 100, monitor=n < 6) for n in range(1, 8)]
    for number in range(1, 8):
        services.hours[number * 10] = [hourly(at(-2), 40)]
    for sensor in (20, 30, 40):
        services.instead[f"/{sensor}/"] += [Answer("", 404)] * 8
    one = replica(OpenAQ)
    assert len(one.poll(NOON).readings) == 1
    assert len(one.poll(NOON + POLL).readings) == 3
    assert one.status.succeeded == NOON + POLL


def test_one_instrument_listed_twice_is_one_station(services, replica):
    services.locations = [
        location(1, 39.9, 116.4),
        location(2, 39.9001, 116.4),
        location(3, 39.93, 116.45),
        location(4, 39.93, 116.45, monitor=False),
    ]
    for sensor in (20, 30, 40):
        services.hours[sensor] = [hourly(at(-2), sensor)]
    one = replica(OpenAQ)
    one.feed.selector.include([Station(station_id="ours", lat=39.93, lon=116.4501)])
    sent = one.poll(NOON)
    by_station = {station: pm25 for (station, _), pm25 in sent.values.items()}
    assert by_station == {"openaq-1": 20, "ours": 30, "openaq-4": 40}
    assert {each["station_id"] for each in sent.stations} == set(by_station)


def test_low_cost_sensors_are_spread_out_and_leave_room_for_references(store, monkeypatch):
    monkeypatch.setattr(selector, "MAX_STATIONS", 450)

    def sites(feed, count, kind, lat=39.9):
        return [
            Station(station_id=f"{feed}-{lat}-{n}", kind=kind, lat=lat, lon=116.3 + n / 1000)
            for n in range(count)
        ]

    stations = selector.StationSelector(store, town())
    lonely = Station(station_id="a-far", kind="low-cost", lat=39.86, lon=116.31)
    offered = [*sites("a", 300, "low-cost"), lonely, *sites("a", 100, "reference", 39.91)]
    taken = stations.admit("a", offered, NOON, max_low_cost=200)
    assert len(taken) == 100 + 200
    assert "a-far" in taken
    assert stations.admit("a", offered[::-1], NOON + HOUR, max_low_cost=200) == taken
    more = stations.admit("b", sites("b", 300, "low-cost", 39.92), NOON)
    assert len(taken) + len(more) == 450
    assert stations.admit("a", sites("a", 1, "reference", 39.94), NOON)


def test_thousands_of_sensors_are_thinned_evenly_with_few_projections(store, monkeypatch):
    places = [
        (39.85 + row / 500, 116.3 + column / 400) for row in range(50) for column in range(80)
    ]
    sites = [
        Station(station_id=f"a-{n}", kind="low-cost", lat=lat, lon=lon)
        for n, (lat, lon) in enumerate(places)
    ]
    stations, projected = selector.StationSelector(store, town()), []
    km = stations._km
    monkeypatch.setattr(stations, "_km", lambda some: projected.append(len(some)) or km(some))
    taken = stations.admit("a", sites, NOON, max_low_cost=1000)
    assert (len(taken), len(projected) < 10) == (1000, True)
    chosen = cKDTree(km([*taken.values()]))
    widest_gap, closest_pair = (
        chosen.query(km(sites))[0].max(),
        chosen.query(chosen.data, [2])[0].min(),
    )
    assert widest_gap <= closest_pair + 1e-9  # which only farthest-point sampling guarantees
    assert len(stations.admit("a", sites, NOON)) == len(sites)
    copies = [each.model_copy(update={"station_id": f"b{each.station_id}"}) for each in sites]
    assert [*stations.admit("b", copies, NOON).values()] == sites


@pytest.mark.parametrize("limit", [{"CALLS_PER_POLL": 4}, {"RESERVED_CALLS": 1996}])
def test_low_cost_sensors_take_turns_within_the_quota(services, replica, wall, monkeypatch, limit):
    for name, calls in limit.items():
        monkeypatch.setattr(openaq, name, calls)
    services.locations = [location(n, 39.9, 116.3 + n / 100, monitor=n == 1) for n in range(1, 8)]
    for number in range(1, 8):
        services.hours[number * 10] = [hourly(at(-2), 40)]
    one = replica(OpenAQ)
    for now, sensors in ((NOON, [10, 20, 30, 40]), (at(2), [10, 50, 60, 70])):
        services.requests.clear()
        one.poll(wall(now))
        assert [int(each.path.split("/")[-2]) for each in services.requests[1:]] == sensors
        assert one.status.succeeded == now


def test_a_retired_station_is_not_polled_and_frees_its_place(store, monkeypatch):
    monkeypatch.setattr(selector, "MAX_STATIONS", 1)
    old, new = (
        Station(station_id=f"a-{n}", kind="low-cost", lat=39.9, lon=116.3 + n / 100) for n in (1, 2)
    )
    stations, placed = (
        selector.StationSelector(store, town()),
        old.model_dump(exclude={"status"}, exclude_none=True),
    )
    for status, taken in (("muted", "a-1"), ("retired", "a-2")):
        listed = StationStatus(**placed, time=NOON, pm25=9, flag=status, status=status)
        save_stations(store, "town", [listed])
        assert [*stations.admit("a", [old, new], NOON)] == [taken]
