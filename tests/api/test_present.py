"""The present is the clock's hour in a live region, whatever else the store holds."""

from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from hazegrid.cli import wiring
from hazegrid.runtime.settings import Settings
from hazegrid.storage.regions import save_region
from tests.api.maps import hour_map, stored
from tests.support.cities import NOON, STATIONS, at, town

PLACE = {"lat": 39.9, "lon": 116.4}
YEAR = 8760


@pytest.fixture
def now():
    """In hours from `NOON`."""
    return (datetime.now(UTC) - NOON) // timedelta(hours=1)


def hour_of(answer):
    return (datetime.fromisoformat(answer["time"]) - NOON) // timedelta(hours=1)


def test_a_map_from_a_clock_a_year_ahead_is_never_the_present(site_of, now):
    site = site_of(region := town())
    client = site.replica(live=True)
    site.publish(hour_map(region, now - 1), hour_map(region, now + YEAR))
    assert hour_of(client.get("/v1/estimate", params=PLACE).json()) == now - 1
    with site.listening(client) as events:
        assert hour_of(next(events)) == now - 1
        site.publish(hour_map(region, now))
        assert [*map(hour_of, islice(events, 1))] == [now]
    assert hour_of(client.get("/v1/grid").json()) == now
    (described,) = client.get("/v1/regions").json()["regions"]
    assert datetime.fromisoformat(described["latest"]) == at(now)


def test_a_retired_region_is_only_history_and_says_so(site_of, now):
    site = site_of(wider := town("wider", bbox=(116.2, 39.85, 116.5, 39.95)))
    old = town(bbox=(116.3, 39.85, 116.6, 39.95), retired=at(now))
    save_region(site.store, old)
    stored(site.store, old, [hour_map(old, now - 1)])
    site.publish(hour_map(wider, now))
    gate = wiring.ingest_gate(
        settings := Settings(token="the-operators-token"), site.bus, site.store
    )
    gate.pipeline_client.live.set()
    client = site.replica(wiring.ingest_router(settings, gate), live=True)

    for path in ("/v1/estimate", "/v1/grid"):
        assert client.get(path, params=PLACE).json()["region"] == "wider"
    regions = client.get("/v1/regions").json()["regions"]
    assert [(each["name"], bool(each["retired"])) for each in regions] == [
        ("wider", False),
        ("town", True),
    ]
    batch, token = {"region": "town", "stations": STATIONS}, "Bearer the-operators-token"
    refused = [
        client.post("/v1/batches", json=batch, headers={"Authorization": token}),
        client.get("/v1/estimate", params=PLACE | {"lon": 116.55}),
        *(client.get(path, params={"region": "town"}) for path in ("/v1/grid", "/v1/stream")),
    ]
    assert {(each.status_code, "town was retired" in each.text) for each in refused} == {
        (410, True)
    }
    past = PLACE | {"region": "town", "time": at(now - 1).isoformat()}
    assert hour_of(client.get("/v1/estimate", params=past).json()) == now - 1
