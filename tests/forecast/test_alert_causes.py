"""Alerts through all the services: corrections, edits and failing stations."""

import pytest

from hazegrid.cli.wiring import service_named
from hazegrid.messages.grid import RecheckAlerts, SetStatus, WithdrawReadings
from hazegrid.messages.public import Alert
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.grid import troubles
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.host import Host
from hazegrid.storage.regions import save_region
from tests.support.cities import MIDDLE, STATIONS, all_read, at, reading, town
from tests.support.pipeline import Pipeline

SCHOOL = {"name": "school", "above": 75, "lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}
MANY = [MIDDLE | {"station_id": f"s{n}", "lat": 39.86 + n / 100} for n in range(8)]


class Watched(Pipeline):
    def __init__(self, folder, alerts, stations=STATIONS, live=True):
        region = town(alerts=alerts)
        cells = [region.cells.at(MIDDLE["lat"], MIDDLE["lon"])]
        super().__init__(folder, region, at(0), live, cells)
        for kind in map(service_named, ("api", "forecast")):
            self.hosts[kind.topic] = Host(kind, self.store)
        self.stations, self.hour = stations, 0
        self.send(stations=stations)

    def run(self, hours, pm25=30, without=(), **own):
        for _ in range(hours):
            self.tick(at(self.hour + 1))
            usual = pm25 + self.hour % 3
            names = [s["station_id"] for s in self.stations if s["station_id"] not in without]
            self.send(readings=[reading(n, self.hour, own.get(n, usual)) for n in names])
            self.hour += 1

    def edit(self, *alerts):
        save_region(self.store, town(alerts=alerts))
        self.publish(Envelope.of(RecheckAlerts(region="town")))

    def news(self):
        sent, self.log[Topic.ALERTS] = self.log[Topic.ALERTS], []
        return [Alert.model_validate_json(each.value) for each in sent]


def correct(city, hour):
    city.send(readings=all_read(hour, 30, 30, 30))


def replace(city, hour):
    city.send(mode="replacement", readings=all_read(hour, 30, 30, 30))


def withdraw(city, hour):
    start = city.region.hour_of(at(hour))
    names = [each["station_id"] for each in STATIONS]
    city.inquire(WithdrawReadings, stations=names, start=start, stop=start + 1)


def mute(city, hour):
    city.inquire(SetStatus, stations=["middle"], status="muted")


@pytest.mark.parametrize("hour", [2, 3], ids=["closed", "open"])
@pytest.mark.parametrize("change", [correct, replace, withdraw, mute])
def test_every_way_to_correct_a_reading_withdraws_its_alert(tmp_path, change, hour):
    city = Watched(tmp_path, [SCHOOL])
    city.run(2, 50)
    city.tick(at(3.9))
    city.send(readings=all_read(hour, 55, 99, 55))
    (raised,) = city.news()
    change(city, hour)
    (ended,) = city.news()
    assert (raised.time, ended.withdrawn, ended.live) == (at(hour), "corrected", True)


def test_a_replacement_of_an_archived_hour_withdraws_its_alert_after_the_repair(tmp_path):
    city = Watched(tmp_path, [SCHOOL])
    city.run(2, 65)
    city.run(1, 90)
    city.run(52, 65)  # too high to clear it
    (raised,) = city.news()
    replace(city, 2)
    city.mend()
    (ended,) = city.news()
    assert (ended.replaces, ended.withdrawn, ended.time) == (raised.id, "corrected", at(2))


@pytest.mark.parametrize("is_added_later", [False, True])
def test_people_are_told_of_the_newest_air_when_it_went_over_hours_ago(tmp_path, is_added_later):
    city = Watched(tmp_path, [] if is_added_later else [SCHOOL])
    city.run(2, 50)
    city.tick(at(5))
    rise = {2: 80, 3: 130, 4: 220}
    city.send(readings=[row for h, v in rise.items() for row in all_read(h, v - 1, v, v + 1)])
    if is_added_later:
        city.edit(SCHOOL)
    (told,) = [each for each in city.news() if each.live]
    assert (told.time, told.pm25, told.latest.time, told.latest.pm25) == (at(2), 80, at(4), 220)


def test_a_warm_up_that_revises_the_last_hours_before_a_stop_raises_nothing_live(tmp_path):
    city = Watched(tmp_path, [SCHOOL])
    city.run(2, 50)
    city.live = False
    city.tick(at(2))
    city.send(readings=all_read(1, 90, 91, 92))
    assert [(each.state, each.live) for each in city.news()] == [("raised", False)]


def test_an_open_hour_that_falls_back_with_more_readings_is_no_correction(tmp_path):
    city = Watched(tmp_path, [SCHOOL])
    city.run(2, 50)
    city.tick(at(2.9))
    for tenth, pm25 in enumerate([99, 10, 11, 12, 13, 14, 15, 16, 17]):
        city.send(readings=all_read(2 + tenth / 10, pm25, pm25, pm25))
    city.tick(at(3))
    assert city.estimate(at(2), MIDDLE).pm25 < 30
    assert [each.state for each in city.news()] == ["raised"]


def test_edits_take_effect_without_new_readings_and_name_the_hour_of_crossing(tmp_path):
    city = Watched(tmp_path, [])
    city.run(2)
    city.run(6, 120)
    city.edit(SCHOOL, SCHOOL | {"chance": 0.5})
    added = {each.kind: each for each in city.news()}
    assert (added["map"].time, added["map"].live, added["forecast"].live) == (at(2), True, True)
    city.restart()
    city.edit()
    ended = [(each.replaces, each.withdrawn, each.live) for each in city.news()]
    assert sorted(ended) == sorted((each.id, "removed", True) for each in added.values())


def test_a_station_that_fails_raises_one_alert_until_it_is_steadily_back(tmp_path):
    city = Watched(tmp_path, [{"station": "*"}])
    city.run(2)
    city.run(5, without=["west"], east=999)
    assert not city.news()
    city.run(1, without=["west"], east=999)
    raised = {each.station_id: each for each in city.news()}
    assert {name: each.fault == "silent" for name, each in raised.items()} == {
        "west": True,
        "east": False,
    }
    assert {(a.time, a.live, a.pm25, a.high) for a in raised.values()} == {(at(2), True, 0, 0)}
    city.inquire(SetStatus, stations=["east"], status="muted")
    city.run(3)
    city.run(1, without=["west"])
    city.run(19)
    assert [(each.station_id, each.withdrawn) for each in city.news()] == [("east", "removed")]
    city.run(1)
    assert [(a.station_id, a.state, a.withdrawn) for a in city.news()] == [
        ("west", "cleared", None)
    ]


def test_an_outage_of_all_stations_is_one_alert_and_those_left_behind_get_their_own(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(troubles, "STATIONS_A_PART", 3)
    city = Watched(tmp_path, [{"station": "*"}], MANY)
    city.run(2)
    city.run(9, without=[each["station_id"] for each in MANY])
    (outage,) = city.news()
    assert (outage.station_id, outage.stations, outage.fault) == ("*", 8, "silent")
    city.run(23, without=["s3"])
    news = sorted((each.station_id, each.state, each.withdrawn) for each in city.news())
    assert news == [("*", "cleared", None), ("s3", "raised", None)]


def test_a_station_that_failed_in_a_warm_up_is_told_of_once_live(tmp_path):
    city = Watched(tmp_path, [{"station": "west", "name": "Roof"}], live=False)
    city.run(8, without=["west", "east"])
    city.live = True
    city.run(2, without=["west", "east"])
    assert [(each.place, each.live) for each in city.news()] == [("Roof", False), ("Roof", True)]
