"""Every station's reading in an hour, from the files that `grid` really writes."""

import pytest

from hazegrid.domain.feeds import PURPLEAIR_PREFIX
from hazegrid.messages.topics import Topic
from hazegrid.storage.regions import region_key
from tests.api.maps import hour_map, stored
from tests.support.cities import BETWEEN, STATIONS, all_read, at, reading, town
from tests.support.pipeline import Pipeline

TOWN, PURPLE = town(), f"{PURPLEAIR_PREFIX}1"
# The first is in a file of the archive, the next in its index, and the last still live.
HOURS = FILED, UNFILED, LIVE = 0, 30, 400


@pytest.fixture(scope="module")
def site(shared_site_of, tmp_path_factory):
    pipeline = Pipeline(tmp_path_factory.mktemp("grid"), TOWN, at(0), live=False)
    pipeline.paused.add(Topic.LEARNER)
    pipeline.send(stations=[*STATIONS, BETWEEN | {"station_id": PURPLE, "kind": "low-cost"}])
    for hour in (*range(UNFILED + 1), LIVE):
        pipeline.tick(at(hour + 1))
        readings = all_read(
            hour, 40.25 + hour % 7, 50 + hour % 5, 999 if hour in HOURS else 60 - hour % 3
        )
        pipeline.send(readings=[*readings, reading(PURPLE, hour, 45 + hour % 4)])
    pipeline.tick(at(LIVE + 2))
    pipeline.restart()
    site = shared_site_of(TOWN)
    for folder in ("past", "series"):
        for name in pipeline.store.names(key := region_key("town", folder)):
            site.store.put(f"{key}/{name}", pipeline.store.get(f"{key}/{name}"))
    stored(site.store, TOWN, [hour_map(TOWN, hour) for hour in (FILED, UNFILED, 100, LIVE)])
    return site


@pytest.fixture(scope="module")
def client(site):
    return site.replica()


@pytest.mark.parametrize("hour", HOURS)
def test_an_hour_of_any_age_has_its_readings_as_measured_and_as_used(client, hour):
    found = client.get("/v1/readings", params={"time": at(hour)} if hour != LIVE else {}).json()
    west, middle = round(40.25 + hour % 7, 1), 50 + hour % 5
    assert found == {
        "region": "town",
        "time": f"{at(hour):%FT%TZ}",
        "simulated": False,
        "station_id": ["east", "middle", "west"],
        "pm25": [999, middle, west],
        "corrected": [None, middle, west],
        "flag": ["sentinel", None, None],
        "withheld": 1,
    }


def test_purpleair_is_served_with_consent(site, monkeypatch):
    monkeypatch.setenv("HAZEGRID_PURPLEAIR_CONSENT", "true")
    found = site.replica().get("/v1/readings", params={"time": at(FILED)}).json()
    assert (found["pm25"][found["station_id"].index(PURPLE)], found["withheld"]) == (45, 0)


def test_an_hour_without_readings_is_empty_whether_or_not_it_has_a_map(client):
    assert client.get("/v1/readings", params={"time": at(100)}).json()["station_id"] == []
    assert client.get("/v1/readings", params={"time": at(101)}).json()["station_id"] == []
