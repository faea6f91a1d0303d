"""The routes by which a phone subscribes, on a real server."""

import logging
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.cli import wiring
from hazegrid.cli.logs import DeviceRedactingHandler
from hazegrid.cli.website import guarded
from hazegrid.domain.push_hosts import allowed_host, parse_hosts
from hazegrid.domain.scales import SCALES
from hazegrid.domain.subscriptions import level_above, threshold_of
from hazegrid.http.server import serving, web_app
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.settings import Settings
from hazegrid.storage import subscriptions
from hazegrid.storage.damage import Damaged
from hazegrid.storage.push_key import push_key
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import FolderStore
from tests.support.cities import town
from tests.support.push import PushService
from tests.support.traces import files_in, traces

PLACE = {"lat": 39.871234, "lon": 116.404321}
QUIET = {"start": "22:00", "end": "07:00"}


@contextmanager
def ingest(folder):
    """Only the services that an erasure waits for are run, so nothing is ever sent."""
    services = [*map(wiring.service_named, ("crowd", "grid"))]
    with EmbeddedRunner(folder, services) as bus, PushService() as service:
        settings = Settings(push_hosts=service.host)
        gate = wiring.ingest_gate(settings, bus, bus.store)
        save_region(bus.store, town())
        gate.pipeline_client.admit(town())
        gate.pipeline_client.live.set()
        app = guarded(web_app([wiring.ingest_router(settings, gate)], bus.check, lambda: True))
        with (
            serving(app, "127.0.0.1", 0, "") as url,
            httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
        ):
            asked = {"region": "town", **PLACE, "level": 3, "quiet": QUIET, "language": "pl"}
            asked["push"] = service.subscription()
            yield SimpleNamespace(http=http, store=bus.store, folder=folder, asked=asked)


def register(http):
    http.headers["Authorization"] = f"Bearer {http.post('/v1/devices').json()['token']}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ingest(tmp_path_factory.mktemp("data")) as server:
        assert server.http.get("/v1/push").status_code == 404  # until `notify` has run
        push_key(server.store)
        yield server


@pytest.fixture
def http(server):
    register(server.http)
    yield server.http
    assert server.http.delete("/v1/subscription").status_code == 204


def test_a_device_has_one_subscription_which_holds_only_a_cell(server, http):
    assert len(http.get("/v1/push").json()["public_key"]) == 87
    assert http.get("/v1/subscription").status_code == 404
    http.put("/v1/subscription", json=server.asked | {"level": 5}).raise_for_status()
    stored = http.put("/v1/subscription", json=server.asked).json()

    lat, lon = town().cells.centre(cell := town().cells.at(**PLACE))
    place = {"region": "town", "cell": cell, "lat": round(lat, 6), "lon": round(lon, 6)}
    assert stored == place | {"level": 3, "above": 75, "quiet": QUIET, "language": "pl"}
    assert http.get("/v1/subscription").json() == stored
    assert not traces(files_in(server.folder), {"lat": b"39.8712", "lon": b"116.4043"})
    assert http.get("/v1/subscription", headers={"Authorization": ""}).status_code == 401
    assert http.delete("/v1/subscription").status_code == 204
    assert http.get("/v1/subscription").status_code == 404


def test_a_subscription_at_the_edge_of_the_map_can_be_renewed_with_its_own_position(server, http):
    cells = town().cells
    assert cells.km_outside(*cells.centre(cells.count - 1)) > 0
    corner = {"lat": cells.north, "lon": cells.east}
    first = http.put("/v1/subscription", json=server.asked | corner).json()
    again = server.asked | {"lat": first["lat"], "lon": first["lon"]}

    assert first["cell"] == cells.count - 1
    assert http.put("/v1/subscription", json=again).json() == first


def test_a_new_scale_renames_the_level_and_keeps_the_threshold(server, http):
    http.put("/v1/subscription", json=server.asked).raise_for_status()
    save_region(server.store, town(scale="us-2024"))
    shown = http.get("/v1/subscription").json()
    save_region(server.store, town())
    assert (shown["above"], shown["level"]) == (75, 4)


def test_a_device_is_shown_its_subscription_and_erases_it_from_every_file(server, http):
    stored = http.put("/v1/subscription", json=server.asked).json()
    own = http.get("/v1/devices/me").json()
    assert own["subscription"] == stored
    push = server.asked["push"]
    needles = {"code": own["device"], "endpoint": push["endpoint"], **push["keys"]}
    needles = {name: text.encode() for name, text in needles.items()}
    assert traces(files_in(server.folder), needles).keys() == needles.keys()

    assert http.delete("/v1/devices/me").status_code == 204
    assert not traces(files_in(server.folder), needles)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"level": 1}, "level"),
        ({"level": 7}, "has 6 levels"),
        ({"region": "nowhere"}, "no live region named nowhere"),
        ({"lat": 10}, "No map covers"),
        ({"language": "xx-nonsense"}, "language"),
        ({"quiet": {"start": "24:00", "end": "07:00"}}, "quiet.start"),
        ({"quiet": {"start": "07:00", "end": "07:00"}}, "same time"),
        ({"push": {"endpoint": "https://push.invalid/a"}}, "push.endpoint is not at a push"),
        ({"push": {"keys": {"p256dh": "B" * 87, "auth": "A" * 22}}}, "P-256"),
        ({"push": {"keys": {"p256dh": "B" * 87, "auth": "AAAA"}}}, "16 bytes"),
    ],
)
def test_a_bad_subscription_is_refused_with_its_cause(server, http, change, cause):
    asked = server.asked | change | {"push": server.asked["push"] | change.get("push", {})}
    answer = http.put("/v1/subscription", json=asked)
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]
    assert http.get("/v1/subscription").status_code == 404


def test_subscriptions_are_capped_and_rate_limited(server, http, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(subscriptions, "MAX_IN_SHARD", 0)
        assert "no room" in http.put("/v1/subscription", json=server.asked).json()["detail"]
    statuses = [http.put("/v1/subscription", json=server.asked).status_code for _ in range(31)]
    assert statuses == [200] * 30 + [429]


def test_a_damaged_shard_names_no_device_in_the_log_and_does_not_stop_an_erasure(tmp_path):
    store, device = FolderStore(tmp_path), "ab0123456789cdef"
    store.put("subscriptions/ab", b'{"%b": {"cell": 3}}' % device.encode())
    with pytest.raises(Damaged) as error:
        subscriptions.find_subscription(store, device)
    logged = DeviceRedactingHandler().format(logging.makeLogRecord({"msg": str(error.value)}))
    assert logged.endswith("cannot be read: ....region: Field required")
    subscriptions.erase(store, device)
    assert not traces(files_in(tmp_path), {"code": device.encode()})


def test_a_read_only_server_takes_no_subscriber_but_lets_one_leave(tmp_path, monkeypatch):
    with ingest(tmp_path) as server:
        push_key(server.store)
        register(server.http)
        server.http.put("/v1/subscription", json=server.asked).raise_for_status()
        headers, asked = server.http.headers, server.asked
    monkeypatch.setenv("HAZEGRID_READ_ONLY", "true")
    with ingest(tmp_path) as server:
        (http := server.http).headers = headers
        assert http.get("/v1/push").status_code == 404
        assert http.put("/v1/subscription", json=asked).status_code == 403
        assert http.get("/v1/subscription").status_code == 200
        assert http.delete("/v1/subscription").status_code == 204
        assert http.get("/v1/subscription").status_code == 404


@pytest.mark.parametrize(
    ("endpoint", "is_allowed"),
    [
        ("https://fcm.googleapis.com/fcm/send/a:b-c_d", True),
        ("https://updates.push.services.mozilla.com:443/wpush/v2/abc", True),
        ("https://web.push.apple.com/abc", True),
        ("https://wns2-par02p.notify.windows.com/w/?token=a%2Bb", True),
        ("https://push.city.invalid/a", True),
        ("http://127.0.0.1:9000/a", True),
        ("http://127.0.0.1:9001/a", False),
        ("http://push.city.invalid/a", False),
        ("http://fcm.googleapis.com/a", False),
        ("https://fcm.googleapis.com:8443/a", False),
        ("https://fcm.googleapis.com.other.invalid/a", False),
        ("https://fcm.googleapis.com@other.invalid/a", False),
        ("https://other.invalid\\.push.apple.com/a", False),
        ("https://other.invalid/.push.apple.com/a", False),
        ("https://otherpush.apple.com/a", False),
        ("https://fcm.googleapis.com/a\r\nHost: other.invalid", False),
    ],
)
def test_only_known_push_hosts_are_allowed(endpoint, is_allowed):
    """It only reads the text, and connects to nothing."""
    extra = parse_hosts("push.city.invalid, 127.0.0.1:9000")
    assert bool(allowed_host(endpoint, extra)) == is_allowed
    assert not allowed_host("http://127.0.0.1:9000/a")


@given(st.sampled_from([*SCALES.values()]), st.integers(2, 6), st.integers(-12, 12))
def test_air_is_over_a_threshold_exactly_when_it_has_reached_the_level(scale, level, tenths):
    above = threshold_of(scale, level)
    pm25 = round(above + tenths / 10, 1)
    assert (pm25 > above) == (scale.level(pm25) >= level)
    assert level_above(scale, above) == level
