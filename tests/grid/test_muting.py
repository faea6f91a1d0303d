"""Muting, retiring and restoring stations, by command and by their records."""

import json
import random

import pytest

from hazegrid.cityfiles.city import City
from hazegrid.domain.records import Station
from hazegrid.messages.grid import ListReadings, ListStations, SetStatus
from hazegrid.storage.readings import stations as station_records
from hazegrid.storage.readings.stations import Stations, StatusPeriod
from tests.support.cities import (
    BETWEEN,
    MIDDLE,
    STATIONS,
    all_read,
    at,
    reading,
    town,
    write_city,
)

FIRST = town().hour_of(at(0))


@pytest.fixture
def running(live):
    """In hour 6, with readings up to hour 5."""
    live.tick(at(6))
    hours = (all_read(hour, 35 + hour, 90 + hour, 55 + hour) for hour in range(6))
    live.send(readings=[each for hour in hours for each in hour])
    return live


def command(pipeline, status, stations=("middle",), start=None):
    start = None if start is None else FIRST + start
    return pipeline.inquire(SetStatus, stations=stations, status=status, start=start)


def statuses(pipeline, hours, station="middle"):
    stations = pipeline.grid().stations
    entry = stations.entries[stations.find(station)]
    return "".join(entry.status_at(FIRST + hour)[0] for hour in hours)


def flags(pipeline):
    answer = pipeline.inquire(ListReadings, stations=["middle"], start=0, stop=FIRST + 99)
    return [each.flag for each in answer.listing.readings]


def test_a_muted_station_leaves_the_map_and_the_labels_at_once_and_comes_back(running):
    before = running.estimate(at(6), MIDDLE).pm25
    assert command(running, "muted").status_set.since == at(3)
    assert running.estimate(at(6), MIDDLE).pm25 < 62 < 80 < before
    assert [running.estimate(at(hour), MIDDLE).measured for hour in (2, 3, 5)] == [1, 0, 0]

    assert running.send(readings=all_read(6, middle=500)).used == 3
    running.tick(at(7))
    assert running.estimate(at(6), MIDDLE).pm25 < 62
    assert flags(running) == [None] * 3 + ["muted"] * 4
    for hour in (8, 9, 10):
        running.tick(at(hour))
    labels = {each.hour - FIRST: {*each.stations.tolist()} for each in running.samples()}
    assert [labels[hour] for hour in (2, 3, 6)] == [{0, 1, 2}, {0, 2}, {0, 2}]

    command(running, "active", start=0)
    assert running.estimate(at(5), MIDDLE).pm25 == 95


def test_muting_every_station_leaves_a_stale_map(running):
    command(running, "muted", ["west", "middle", "east"], start=0)
    assert all(running.estimate(at(hour), MIDDLE).stale for hour in range(7))


def test_a_retired_station_is_refused_from_its_hour_on(running):
    command(running, "retired", start=7)
    assert running.send(readings=[reading("middle", 6, 50)]).used == 1
    running.tick(at(8))
    for mode in ("live", "backfill", "replacement"):
        receipt = running.send(mode=mode, readings=all_read(7))
        assert [(each.code, each.reason[:25]) for each in receipt.refusals] == [
            ("retired", "station middle is retired")
        ]
    assert len(flags(running)) == 7


def test_retiring_frees_a_place_and_restoring_needs_one(running, monkeypatch):
    monkeypatch.setattr(station_records, "MAX_STATIONS", 3)
    monkeypatch.setattr(station_records, "MAX_STATIONS_EVER", 5)
    monkeypatch.setattr(station_records, "RESERVED_FOR_REFERENCES", 0)
    first, second, third = (BETWEEN | {"station_id": name} for name in "abc")
    command(running, "retired", start=9)
    assert running.send(stations=[first]).refusals[0].code == "limit"
    command(running, "retired")
    assert running.send(stations=[first]).used == 1
    for status in ("active", "muted"):
        assert "retire one to make room" in command(running, status, ["west", "middle"]).refusal
    assert statuses(running, [6], "west") + statuses(running, [6]) == "ar"

    assert running.send(stations=[second, first | {"status": "retired"}]).used == 2
    command(running, "retired", ["b"])
    assert "with the retired ones" in running.send(stations=[third]).refusals[0].reason
    assert command(running, "active").status_set.changed == ["middle"]


def test_an_operator_gets_every_station_whatever_is_unknown_of_it(running):
    running.send(stations=[BETWEEN | {"station_id": "new"}])
    command(running, "retired")
    listed = running.inquire(ListStations).stations.stations
    assert [(each.station_id, each.pm25, each.flag, each.rank) for each in listed] == [
        ("east", 60, None, 2),
        ("middle", 95, "retired", 4),
        ("new", None, "silent", 1),
        ("west", 40, None, 3),
    ]


def test_a_mistaken_command_changes_nothing(running):
    assert command(running, "muted", ["middle", "midle"]).refusal == "station midle is unknown"
    assert "hazegrid repair" in command(running, "muted", start=-43).refusal
    assert statuses(running, [6]) == "a"


def test_only_a_changed_table_overrules_a_command(running, tmp_path):
    def listed(*rows):
        others = [each for each in STATIONS if each is not MIDDLE]
        stations = [*others, *(MIDDLE | row for row in rows)]
        city = City(write_city(tmp_path / "city", town(), stations, []), town())
        running.restart()
        running.send(stations=json.loads(next(city.station_batches()))["stations"])
        return statuses(running, (2, 3, 6, 9))

    command(running, "muted")
    assert listed({}) == listed({"status": ""}) == listed({"status": "open"}) == "ammm"
    assert listed({"status": "Retired"}) == "arrr"
    command(running, "active")
    assert listed({"status": "retired"}) == listed({}) == "aaaa"
    assert listed({"status": "muted"}) == "ammm"
    assert not running.estimate(at(5), MIDDLE).measured
    assert listed({"status": ""}) == "aaaa"
    assert running.estimate(at(5), MIDDLE).measured

    planned = ({"status": "muted"}, {"status": "active", "since": at(8).isoformat()})
    assert listed(*planned) == "amma"
    command(running, "retired")
    assert listed(*planned) == "arrr"


def test_a_backfill_gives_a_status_only_to_a_new_station(running):
    closed = BETWEEN | {"station_id": "closed"}
    stations = [MIDDLE | {"status": "muted"}, closed]
    stations.append(closed | {"status": "retired", "since": at(-200).isoformat()})
    readings = [reading("closed", hour, 20) for hour in (-201, -200)]
    receipt = running.send(mode="backfill", stations=stations, readings=readings)
    assert [each.record for each in receipt.refusals] == ["readings[1]"]
    assert statuses(running, [6]) == "a"


def test_each_hour_has_the_status_of_the_last_command_that_reaches_it():
    chance, stations, expected = random.Random(1), Stations(), ["active"] * 30
    stations.add(Station(**MIDDLE), None, 0)
    for _ in range(300):
        since, status = chance.randrange(30), chance.choice(["active", "muted", "retired"])
        wanted = expected[:since] + [status] * (30 - since)
        changed = stations.set_status(0, [StatusPeriod(since=since, status=status)], 10)
        assert [stations.entries[0].status_at(hour) for hour in range(30)] == wanted
        assert changed == (wanted != expected)
        expected = wanted
