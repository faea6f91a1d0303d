"""`hazegrid serve`, through its HTTP interface."""

import json
import os
import stat
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from hazegrid.pipeline.api.maps import MapReader
from hazegrid.storage.store import FolderStore
from tests.support.cities import BETWEEN, STATIONS, town, write_city
from tests.support.photos import CAMERAS
from tests.support.processes import HAZEGRID, eventually, free_ports, running, wait_until_ready

MIDDLE = {"lat": 39.93, "lon": 116.40}
THIS_HOUR = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


def ago(hours):
    return (THIS_HOUR - timedelta(hours=hours)).isoformat()


def reading(hours, pm25, station="middle"):
    return {"station_id": station, "time": ago(hours), "pm25": pm25}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, (port,) = tmp_path_factory.mktemp("serve"), free_ports(1)
    rows = [reading(hours, 30 + hours, s["station_id"]) for hours in range(1, 60) for s in STATIONS]
    write_city(folder / "town", town(), STATIONS, rows)
    write_city(folder / "empty", town("empty", bbox=(116, 39, 116.1, 39.1)), STATIONS, [])
    command = [*HAZEGRID, "serve", "town", "empty", "--port", port]
    with (
        running(command, folder / "serve.log", cwd=folder) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as client,
    ):
        wait_until_ready(process, f"{client.base_url}/readyz")
        data = folder / "hazegrid-data"
        token = {"Authorization": f"Bearer {(data / 'operator-token').read_text()}"}
        # The open hour may be later than `THIS_HOUR`, which was set when the tests were collected.
        eventually(lambda: client.get("/v1/estimate", params=MIDDLE).json().get("provisional"))
        yield SimpleNamespace(client=client, data=data, token=token)


def post(server, **records):
    return server.client.post(
        "/v1/batches", json={"region": "Town", **records}, headers=server.token
    )


def test_now_is_forecast_from_the_folders_recent_readings(server):
    now = server.client.get("/v1/estimate", params=BETWEEN).json()
    assert now["low"] < now["pm25"] < now["high"]
    assert (now["region"], now["provisional"], now["stale"]) == ("town", True, False)
    assert now["level_name"] == "Excellent"
    assert now["evidence_age_hours"] >= 1


def test_any_spelling_of_a_time_finds_its_hour(server):
    time = THIS_HOUR - timedelta(hours=30, minutes=-20)
    local = time.astimezone(town().zone)
    for spelling in (f"{time:%FT%TZ}", local.isoformat(), f"{local:%F %H:%M}"):
        found = server.client.get(f"/v1/estimate?lat=39.93&lon=116.4&time={spelling}").json()
        assert (found["pm25"], found["measured"], found["sub_index"]) == (60, True, 82)


def test_the_grid_the_point_and_the_cells_history_agree(server):
    query = {"region": "town", "time": ago(55)}
    grid = server.client.get("/v1/grid", params=query).json()
    point = server.client.get("/v1/estimate", params=query | BETWEEN).json()
    history = server.client.get("/v1/history", params=BETWEEN | {"start": ago(55)}).json()
    assert grid["cells"] == list(range(town().cells.count))
    for name in ("pm25", "low", "high", "level"):
        assert grid[name][point["cell"]] == point[name] == history[name][0]


def test_a_posted_reading_is_answered_for_and_streamed(server):
    with server.client.stream("GET", "/v1/stream?region=town") as stream:
        lines = stream.iter_lines()
        next(lines)
        outcome = post(server, readings=[reading(10, 333), reading(10, 5, "nowhere")]).json()
        tiles = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
        assert any(333 in tile["pm25"] for tile in tiles)
    assert (outcome["used"], outcome["refused"]) == (1, 1)
    assert "nowhere is unknown" in outcome["refusals"][0]["reason"]


def post_table(server, text, charset="utf-8", **query):
    headers = server.token | {"Content-Type": f"text/csv; charset={charset}"}
    params = {"region": "Town"} | query
    return server.client.post(
        "/v1/batches", params=params, content=text.encode(charset), headers=headers
    )


def test_a_table_is_read_as_an_import_reads_it(server):
    local = f"{(THIS_HOUR - timedelta(hours=20)).astimezone(town().zone):%Y/%m/%d %H:%M}"
    text = (
        "Luftqualität\nSite;Time;Staub;Validity;Note\n"
        f"Middle;{local};0,0775;Valid;\nwest;{local};0,9;Invalid;\nnowhere;{local};0,1;Valid;\n"
    )
    options = {"column": "Staub=pm25", "unit": "mg/m3", "hour_ending": True}
    outcome = post_table(server, text, "cp1252", **options).json()
    assert (outcome["used"], outcome["refused"]) == (1, 2)
    assert [each["record"] for each in outcome["refusals"]] == [
        f"the table line {n}" for n in (4, 5)
    ]
    assert outcome["notes"] == ["the table: columns not used: Note"]
    query = MIDDLE | {"time": ago(21)}
    eventually(lambda: server.client.get("/v1/estimate", params=query).json()["pm25"] == 77.5)
    assert post_table(server, text, **options).json()["duplicate"] == 1


@pytest.mark.parametrize(
    ("text", "query", "status", "words"),
    [
        (f"id,time,pm25,lat,lon\nnew,{ago(2)},9,39.9,116.4", {}, 422, "give kind=low-cost"),
        ("id,time,pm25\nmiddle,01/02/2025 08:00,9", {}, 422, "dates=day-first"),
        ("id,time,pm25\nmiddle,soon,9", {}, 422, "no row can be used; the table line 2"),
        ("id,time,pm25", {"units": "mg/m3"}, 422, "units is not a known field"),
        ("id,time,pm25", {"region": "nowhere"}, 404, "no region"),
        ("time,west,middle,east\n" + "2025010108,1,1,1\n" * 34_000, {}, 413, "100,000 records"),
    ],
    ids=["kind", "dates", "no row", "option", "region", "long"],
)
def test_an_unusable_table_is_refused_whole(server, text, query, status, words):
    answer = post_table(server, text, **query)
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text


def test_a_declared_kind_is_only_for_new_stations(server):
    rows = "id,time,pm25,lat,lon\n" + f"cheap,{ago(11)},40,39.98,116.44\n"
    post_table(server, rows, kind="low-cost")
    post_table(server, f"{rows}fine,{ago(11)},40,39.97,116.44", kind="reference")

    def kinds():
        stations = server.client.get("/v1/stations?region=town").json()["stations"]
        found = {each["station_id"]: each["kind"] for each in stations}
        return "fine" in found and (found["cheap"], found["fine"])

    assert eventually(kinds) == ("low-cost", "reference")


def test_purpleairs_readings_are_not_served_on(server):
    text = f"id,time,pm25,lat,lon\npurpleair-7,{ago(10)},40,39.99,116.45"
    assert post_table(server, text, kind="low-cost").json()["used"] == 2

    def listed():
        stations = server.client.get("/v1/stations?region=town").json()["stations"]
        return next((s for s in stations if s["station_id"] == "purpleair-7" and s["time"]), None)

    assert eventually(listed)["pm25"] is None
    series = server.client.get("/v1/stations/series?region=town&station=purpleair-7")
    assert series.status_code == 403


@pytest.mark.parametrize("header", [None, "Bearer wrong", "Bearer ", "Basic abc"])
def test_posting_needs_the_token(server, header):
    headers = {"Authorization": header.strip()} if header else {}
    assert server.client.post("/v1/batches", json={}, headers=headers).status_code == 401


def test_the_fusers_network_and_an_estimates_sources(server):
    fuser = server.client.get("/v1/fuser?region=town").json()
    assert "prior" in fuser["in_use"]
    assert not {*fuser["without_data"]} & {*fuser["blanket"], *fuser["in_use"]}
    assert {node["name"] for node in fuser["nodes"]} == {"residual", *fuser["weights"]}
    estimate = server.client.get("/v1/estimate", params=BETWEEN).json()
    assert sum(estimate["sources"].values()) == pytest.approx(estimate["pm25"])


def test_the_token_is_private(server):
    assert stat.S_IMODE((server.data / "operator-token").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 422, "Invalid JSON"),
        (b'{"readings": []}', 422, "region is missing"),
        (b'{"region": "mars"}', 404, "no region named mars"),
        (b" " * 900_001, 413, "split it"),
        (b'{%s"a":0}' % b"".join(b'"%d":0,' % n for n in range(999)), 422, "nor are many others"),
    ],
    ids=["syntax", "shape", "region", "size", "fields"],
)
def test_a_bad_batch(server, body, status, cause):
    answer = server.client.post("/v1/batches", content=body, headers=server.token)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("estimate?lat=116.4&lon=39.9", 404, "swapped"),
        ("estimate?lat=39.9", 422, "lon is missing"),
        ("estimate?lat=nan&lon=116.4", 422, "lat is 'nan'"),
        ("estimate?lat=39.9&lon=116.4&time=noon", 422, "ISO 8601"),
        ("estimate?lat=39.9&lon=116.4&time=0001-01-01", 422, "time"),
        ("estimate?lat=39.9&lon=116.4&time=2001-01-01", 404, "no map for"),
        ("estimate?lat=39.05&lon=116.05", 404, "no reading has arrived"),
        ("grid", 422, "empty, town"),
        ("grid?region=..", 404, "empty, town"),
    ],
)
def test_a_bad_query(server, path, status, cause):
    answer = server.client.get(f"/v1/{path}")
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_the_last_map_goes_stale_if_the_services_stop(server):
    maps = MapReader(FolderStore(server.data), clock=lambda: THIS_HOUR + timedelta(hours=6))
    assert maps.hour(town(), None).columns["stale"].all()
    assert not maps.hour(town(), ago(0)).columns["stale"].any()


def test_metrics_count_refusals(server):
    post(server, readings=[reading(500, 1)])
    assert 'hazegrid_refusals_total{code="too-late"} 1' in server.client.get("/metrics").text


def test_the_phone_example_sees_the_air_and_hears_about_its_photo(server, tmp_path):
    (tmp_path / "sky.jpg").write_bytes(CAMERAS[0].photo(40, 50, 0))
    example = Path(__file__).parents[2] / "examples/phone.py"
    command = [sys.executable, example, str(server.client.base_url), "39.87", "116.4", "sky.jpg"]
    command.append(datetime.now(UTC).isoformat())
    env = os.environ | {"NO_PROXY": "127.0.0.1"}
    said = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    )
    air, advice, privacy, outcome = said.stdout.splitlines()
    assert "µg/m³" in air
    assert "outside" in advice
    assert "deleted" in privacy
    assert outcome.startswith(("Your photo (night)", "Your photo (no-photo-model)"))


# Made-up values seldom find a map, so the valid cases get real ones in their place.
REAL = {
    "region": "town",
    **BETWEEN,
    "time": None,
    "start": ago(5),
    "end": ago(2),
    "after": None,
    "bbox": None,
}


def test_schemathesis_finds_no_server_error(server):
    schema = schemathesis.openapi.from_dict(server.client.get("/openapi.json").json())
    device = {"Authorization": f"Bearer {server.client.post('/v1/devices').json()['token']}"}
    checks, answered = [not_a_server_error, response_schema_conformance], set()

    @settings(max_examples=6, suppress_health_check=list(HealthCheck))
    @given(data=st.data())
    def fuzz(operation, mode, real, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        if real:
            own = {each.name for each in operation.query}
            case.query = {**(case.query or {}), **{n: REAL[n] for n in own & {*REAL}}}
        response = case.call(str(server.client.base_url), headers=device, session=session)
        case.validate_response(response, checks=checks)
        if response.status_code == 200:
            answered.add(operation.path)

    with requests.Session() as session:
        session.trust_env = False
        for operation in (each.ok() for each in schema.get_all_operations()):
            if operation.path != "/v1/stream":  # it never ends
                fuzz(operation, GenerationMode.POSITIVE, real=True)
                if operation.query:
                    fuzz(operation, GenerationMode.NEGATIVE, real=False)
    assert {"/v1/estimate", "/v1/history", "/v1/grid", "/v1/export", "/v1/alerts"} <= answered
