"""How each station is doing: its uptime, flagged hours, rank and series."""

import numpy as np
import pytest

from hazegrid import metrics
from hazegrid.domain.records import Reading, Station
from hazegrid.domain.series import DAYS_KEPT
from hazegrid.domain.status import FLAG_CAUSES, FLAGS, SensorSummary
from hazegrid.messages.grid import Tick, ValidReading
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.routes.trust import trust_routes
from hazegrid.pipeline.grid.past.timeline import PastState
from hazegrid.pipeline.grid.quality.control import evidence_for
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.series import SeriesWriter
from hazegrid.pipeline.grid.service import Grid
from hazegrid.pipeline.grid.state import GridState
from hazegrid.pipeline.grid.status import station_statuses
from hazegrid.storage.readings.stations import StatusPeriod
from hazegrid.storage.regions import save_region
from hazegrid.storage.status import SERIES_DAY, find_stations, series_key
from hazegrid.storage.store import FolderStore
from tests.support.cities import MIDDLE, STATIONS, all_read, at, town
from tests.support.pipeline import Pipeline

TOWN = town()
FIRST = TOWN.hour_of(at(0))
SOUND = {"works": 0.99, "gain": 1.2, "drift": 0.01, "noise": 0.1, "agreement": 0.9}


def stored_days(store):
    files = filter(None, (store.get(series_key("town", day)) for day in range(DAYS_KEPT)))
    return sorted(map(SERIES_DAY.unseal, files), key=lambda each: each.day)


def state_of(hours, **reported):
    """A replay that has closed so many hours. Each station reports in those that it is given."""
    tick = Tick(region="town", id="", time=at(0), settings=TOWN, live=False)
    state = GridState(tick=tick)
    for name in reported:
        state.record_logger(None)(Station(**MIDDLE | {"station_id": name, "kind": "low-cost"}))
    for hour in range(hours):
        state.tick = tick.model_copy(update={"time": at(hour + 1)})
        for name in (name for name, own in reported.items() if hour in own):
            reading = Reading(station_id=name, time=at(hour), pm25=20 + hour % 7)
            state.record_logger(None)(ValidReading.of(reading))
        state.readings.average(FIRST + hour)
    evidence_for(state, state.newest_hour)
    return state


def flag(state, station, hours, name):
    for means in (state.readings.means[FIRST + hour] for hour in hours):
        means.flags = means.flags.copy()
        means.flags[means.stations == state.stations.find(station)] = FLAGS.index(name) + 1


def by_id(state):
    return {each.station_id: each for each in station_statuses(state)}


def test_uptime_counts_only_the_hours_that_were_due():
    always = range(43)
    state = state_of(
        43,
        full=always,
        lagging=always[:-2],
        half=always[::2],
        never=(),
        new=always[30:],
        back=[*always[:10], *always[30:]],
    )
    state.stations.entries[4].added = FIRST + 30
    rest = [
        StatusPeriod(since=FIRST + 10, status="retired"),
        StatusPeriod(since=FIRST + 30, status="active"),
    ]
    state.stations.set_status(5, rest, state.open_hour)
    uptimes = {name: each.uptime for name, each in by_id(state).items()}
    assert uptimes == {"full": 1, "lagging": 1, "half": 0.512, "never": 0, "new": 1, "back": 1}


def test_hours_older_than_four_weeks_do_not_count():
    state = state_of(10, old=range(10))
    flag(state, "old", range(10), "stuck")
    state.tick = state.tick.model_copy(update={"time": at(HOURS_KEPT + 6)})
    (station,) = station_statuses(state)
    assert (station.hours, station.flagged_hours[0].hours) == (4, 4)
    assert station.visit.startswith("It has sent nothing for 27 days.")


def test_the_worst_come_first_each_with_its_reason(monkeypatch):
    faults = {
        "broken": ({"works": 0.02}, "more likely broken"),
        "stuck": ({}, "left out of the map for the same value hour after hour"),
        "silent": ({}, "nothing for 10 hours"),
        "deaf": ({"agreement": 0.05}, "does not follow its neighbours"),
        "high": ({"gain": 3.1}, "reads 3.1 times"),
        "drifting": ({"drift": -0.15}, "falling by 15% a week"),
        "spiky": ({}, "10% of its hours were left out, most for a sudden leap"),
        "noisy": ({"noise": 0.6}, "60% off"),
        "damp": ({"humidity_response": 4}, "higher in humid air"),
        "muted": ({}, "An operator has muted it"),
        "disputed": ({"disputed": True}, None),
        "sound": ({}, None),
        "retired": ({"works": 0.01}, None),
    }
    state = state_of(40, **dict.fromkeys(sorted(faults), range(40)) | {"silent": range(30)})
    number = state.stations.find
    summaries = {number(n): SensorSummary(**SOUND | own) for n, (own, _) in faults.items()}
    monkeypatch.setattr("hazegrid.pipeline.grid.status.sensor_summaries", lambda _: summaries)
    for status in ("muted", "retired"):
        state.stations.set_status(
            number(status), [StatusPeriod(since=FIRST + 35, status=status)], 0
        )
    flag(state, "stuck", range(30, 40), "stuck")
    flag(state, "spiky", [3], "channels")
    flag(state, "spiky", [5, 15, 25], "spike")

    stations = by_id(state)
    assert [(name, each.rank) for name, each in stations.items()] == [
        (name, rank) for rank, name in enumerate(faults, 1)
    ]
    for name, (_, words) in faults.items():
        assert words in stations[name].visit if words else stations[name].visit is None
    assert [(each.flag, each.hours, each.cause) for each in stations["spiky"].flagged_hours] == [
        ("spike", 3, FLAG_CAUSES["spike"]),
        ("channels", 1, FLAG_CAUSES["channels"]),
    ]
    assert stations["sound"].model_dump(include={*SOUND}) == SOUND
    assert [stations[name].flag for name in ("muted", "retired")] == ["muted", "retired"]


def test_the_api_and_the_metrics_count_the_same_stations(tmp_path):
    reporting = dict.fromkeys(("sound", "stuck", "muted", "retired"), range(40))
    state, store = state_of(40, **reporting, silent=range(30), never=()), FolderStore(tmp_path)
    for status in ("muted", "retired"):
        period = StatusPeriod(since=FIRST + 35, status=status)
        state.stations.set_status(state.stations.find(status), [period], 0)
    flag(state, "stuck", range(30, 40), "stuck")
    flag(state, "silent", range(20, 30), "stuck")
    save_region(store, TOWN)
    (grid := Grid(store))._start(state, PastState())
    gauges = {gauge: value for gauge, _, value in grid.report()}
    routes = trust_routes(MapReader(store, None), False).routes
    trust = dict(next(each for each in routes if each.path == "/v1/trust").endpoint())

    assert trust["stations"] == gauges[metrics.STATIONS] == 5
    assert trust["flagged_stations"] == gauges[metrics.FLAGGED_STATIONS] == 1
    assert trust["silent_stations"] == gauges[metrics.SILENT_STATIONS] == 2
    assert (trust["muted_stations"], trust["stations_in_use"] + trust["disputed_stations"]) == (
        1,
        1,
    )


def test_a_silent_station_is_in_use_from_its_next_reading(tmp_path):
    def conditions():
        pipeline.restart()  # which checkpoints, and so stores the list
        return {each.condition for each in find_stations(pipeline.store, "town")}

    pipeline = Pipeline(tmp_path, TOWN, at(0.5))
    pipeline.send(stations=STATIONS, readings=all_read(0))
    pipeline.tick(at(9.5))
    assert conditions() == {"silent"}
    pipeline.send(readings=all_read(8))
    assert conditions() == {"in-use"}


def test_every_flag_has_a_cause():
    assert [*FLAG_CAUSES] == [*FLAGS]


def test_a_checkpoint_writes_only_the_days_that_changed(tmp_path, monkeypatch):
    state, store = state_of(30, west=range(30)), FolderStore(tmp_path)
    (writer := SeriesWriter(store)).write(state)
    written, put = [], store.put
    monkeypatch.setattr(store, "put", lambda key, data: (written.append(key), put(key, data)))
    writer.write(state)
    flag(state, "west", [28], "spike")
    writer.write(state)
    assert len(written) == 1
    hours = [h for day in stored_days(store) for h in day.hours_of("west", TOWN)]
    assert [hour.time for hour in hours] == [*map(at, range(30))]
    assert (hours[28].pm25, hours[28].corrected, hours[28].flag) == (20, None, "spike")
    used = state.readings.means[FIRST + 27].used
    assert hours[27].corrected == pytest.approx(np.round(used[0], 1))

    state.tick = state.tick.model_copy(update={"time": at(24 * 20)})
    SeriesWriter(store).write(state)
    assert not stored_days(store)
