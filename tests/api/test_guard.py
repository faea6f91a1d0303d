import pytest
from fastapi import APIRouter

from hazegrid.domain.errors import UserError
from hazegrid.http.settings import WebsiteSettings
from tests.api.maps import hour_map
from tests.support.cities import town
from tests.support.processes import eventually


def through_a_proxy(address):
    return {"X-Forwarded-For": address}


@pytest.fixture
def served(site_of, monkeypatch):
    def serve(*routers, **settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"HAZEGRID_{name.upper()}", str(value))
        (site := site_of(town())).publish(hour_map(town(), 0))
        return site.replica(*routers)

    return serve


def test_read_only_refuses_the_public_but_not_the_operator_or_an_erasure(served):
    router = APIRouter()
    router.add_api_route("/v1/{path:path}", lambda path: path, methods=["POST", "DELETE"])
    client = served(router, read_only=True)
    for path in ("devices", "photos", "reports"):
        assert "read-only" in client.post(f"/v1/{path}").json()["detail"]
    assert client.post("/v1/batches").is_success
    assert client.delete("/v1/devices/me").is_success
    assert client.get("/v1/regions").json()["read_only"]


def test_each_address_has_its_own_rate(served):
    client = served(queries_a_minute=3)
    answers = [
        client.get("/v1/scales", headers=through_a_proxy(f"2001:db8::{n}")) for n in range(4)
    ]
    assert [each.status_code for each in answers] == [200, 200, 200, 429]
    assert 1 <= int(answers[-1].headers["Retry-After"]) <= 60
    assert client.get("/v1/scales", headers=through_a_proxy("192.0.2.1")).is_success
    assert all(client.get("/v1/scales").is_success for _ in range(4))  # this machine's own


def test_streams_are_capped_and_a_closed_one_frees_its_place(served):
    client = served(most_streams=2, streams_an_address=1, most_exports=0, queries_a_minute=10**6)

    def stream(host):
        return client.stream("GET", "/v1/stream", headers=through_a_proxy(f"192.0.2.{host}"))

    def status(host):
        with stream(host) as answer:
            return answer.status_code

    with stream(1), stream(2):
        assert (status(1), status(3)) == (429, 503)
    eventually(lambda: status(1) == 200)
    assert "too many open exports" in client.get("/v1/export").json()["detail"]


def test_other_origins_are_let_in_only_if_named(served):
    def allowed(client, origin):
        asked = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        answer = client.options("/v1/photos", headers={"Origin": origin, **asked})
        return answer.is_success and answer.headers["Access-Control-Allow-Origin"] == origin

    assert not allowed(served(), "https://city.example")
    client = served(cors_origins="https://City.example/, https://other.example")
    assert allowed(client, "https://city.example")
    assert not allowed(client, "https://stranger.example")


def test_an_origin_with_no_scheme_is_refused(monkeypatch):
    monkeypatch.setenv("HAZEGRID_CORS_ORIGINS", "city.example")
    with pytest.raises(UserError, match=r"HAZEGRID_CORS_ORIGINS.*such as https://"):
        WebsiteSettings.load()
