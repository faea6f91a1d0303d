"""One fleet, started with the commands and variables of the Compose file and of the manifests.

Only hosts, ports and mounted folders are replaced, and the broker is the tests' own.
"""

import json
import os
import re
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest

from hazegrid.storage.store import open_store
from tests.deployment.files import (
    SERVICES,
    attempt,
    composed,
    container,
    output,
    program,
    routes,
    secrets_of,
    variables,
)
from tests.support.cities import MIDDLE, STATIONS, town, write_city
from tests.support.processes import eventually, free_ports, get, running, wait_until_ready

pytestmark = [pytest.mark.deployment, pytest.mark.kafka, pytest.mark.s3]

BY_COMPOSE = ("ingest", "features", "grid", "rebuild", "api", "notify")
BY_MANIFEST = ("ingest", "crowd", "learner", "fuser", "forecast")
STORE_PORTS = [f"{p}.port{g}" for p in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
TOKEN = "the-manifests-operator"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


class Deployment:
    def __init__(self, stack, folder, brokers):
        self._stack, self._folder = stack, folder
        self.compose = composed(folder)
        self._ports = iter(free_ports(30))
        self._store_ports = {name: next(self._ports) for name in STORE_PORTS}
        self.store, self.front = self._store_ports["s3.port"], next(self._ports)
        self.store_proxy = next(self._ports)
        self._replaced = {
            "0.0.0.0": "127.0.0.1",
            "kafka:19092": brokers,
            "kafka.example.org:9092": brokers,
            "store-proxy:8333": f"127.0.0.1:{self.store_proxy}",
            "127.0.0.1:8333": f"127.0.0.1:{self.store}",
            "127.0.0.1:9333": "127.0.0.1:{}.{}".format(*self._store_ports.values()),
            "proxy:8000": f"127.0.0.1:{self.front}",
            "=/data": f"={folder}",
            "/cities": f"{folder}/cities",
        }
        self.ports, self.processes = {}, {}

    def _here(self, text):
        theirs = "|".join(map(re.escape, self._replaced))
        return re.sub(rf"(?<!\d)({theirs})", lambda found: self._replaced[found[0]], text)

    def _launch(self, command, env):
        env = {name: self._here(value) for name, value in env.items() if value is not None}
        return [self._here(word) for word in command], env | {"PATH": PATH}

    def of_compose(self, name, entrypoint="hazegrid"):
        service = self.compose[name]
        command = [*(service.get("entrypoint") or [entrypoint]), *service["command"]]
        return self._launch(command, service.get("environment", {}))

    def of_manifest(self, name):
        given = self.compose["api"]["environment"]
        store = {key: value for key, value in given.items() if key.startswith("AWS_")}
        env = variables("base", name, secrets_of(store, TOKEN))
        return self._launch(["hazegrid", *container("base", name)["args"]], env)

    def start(self, name, command, env):
        started = running(command, self._folder / f"{name}.log", env, self._folder)
        self.processes[name] = self._stack.enter_context(started)

    def start_service(self, name, command, env):
        assert env["HAZEGRID_PORT"] == "8000"
        self.ports[name] = next(self._ports)
        self.start(name, command, env | {"HAZEGRID_PORT": str(self.ports[name])})

    def start_store(self):
        command, env = self.of_compose("store", program("weed"))
        self.start("store", command + [f"-{n}={p}" for n, p in self._store_ports.items()], env)
        socket = {"unix//store": f"unix/{self._folder}"}
        self._start_caddy("store-proxy", routes("store.Caddyfile"), self.store_proxy, socket)

    def start_proxy(self):
        upstream = '"name": "{}", "port": "{}"'.format
        upstreams = {
            upstream(name, 8000): upstream("127.0.0.1", self.ports[f"compose-{name}"])
            for name in ("ingest", "api")
        }
        self._start_caddy("proxy", routes(), self.front, upstreams)

    def _start_caddy(self, name, config, port, replaced):
        (server,) = config["apps"]["http"]["servers"].values()
        server["listen"] = [f"127.0.0.1:{port}"]
        text = json.dumps(config)
        for theirs, ours in replaced.items():
            assert theirs in text
            text = text.replace(theirs, ours)
        (self._folder / f"{name}.json").write_text(text)
        home = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(self._folder))
        self.start(name, [program("caddy"), "run", "--config", f"{name}.json"], home)

    def is_ready(self):
        time.sleep(0.5)  # asking more often would take a core from the services
        assert not [name for name, each in self.processes.items() if each.poll() is not None]
        return all(get(f"http://127.0.0.1:{port}/readyz") for port in self.ports.values())

    def health_check(self, name, port):
        kind, *command = self.compose[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return [self._here(word).replace(":8000", f":{port}") for word in command]


def finish(command, env):
    return output(*command, env=os.environ | env)


@pytest.fixture(scope="module")
def deployment(brokers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployment")
    with ExitStack() as stack:
        up = Deployment(stack, folder, brokers)
        up.start_store()
        up.start("simulated-city", *up.of_compose("simulated-city"))
        write_city(folder / "cities/city", town(), STATIONS, [])

        # The manifests ask for three replicas, which one broker must not quietly turn into one.
        command, env = up.of_manifest("topics")
        refused = attempt(*command, env=os.environ | env)
        assert refused.returncode == 1
        assert "replica" in refused.stderr.lower(), refused.stderr
        finish(*up.of_compose("topics"))
        finish(command, env)

        wait_until_ready(up.processes["store"], up.health_check("store", up.store)[-1])
        wait_until_ready(up.processes["store-proxy"], f"http://127.0.0.1:{up.store_proxy}/healthz")
        finish(*up.of_compose("bucket"))
        assert up.processes.pop("simulated-city").wait(300) == 0
        for name in BY_COMPOSE:
            up.start_service(f"compose-{name}", *up.of_compose(name))
        for name in BY_MANIFEST:
            up.start_service(f"manifest-{name}", *up.of_manifest(name))
        up.start_proxy()
        eventually(up.is_ready, 600)  # ingest first plays the simulated city's days
        yield up


def test_a_service_started_from_one_file_stands_for_the_others(deployment):
    assert {*BY_COMPOSE, *BY_MANIFEST} == set(SERVICES)
    for launch, started in ((deployment.of_compose, "grid"), (deployment.of_manifest, "fuser")):
        for name in SERVICES:
            command, env = launch(name)
            assert command == ["hazegrid", "run", name]
            assert name == "ingest" or env == launch(started)[1]


def test_the_probes_and_health_checks_pass(deployment):
    with httpx.Client(timeout=60, trust_env=False) as client:
        for started, port in deployment.ports.items():
            spec, url = container("base", started.partition("-")[2]), f"http://127.0.0.1:{port}"
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                asked = spec[probe]["httpGet"]
                assert {"name": asked["port"], "containerPort": 8000} in spec["ports"]
                assert client.get(url + asked["path"]).is_success, (started, probe)
            assert "process_start_time_seconds" in client.get(f"{url}/metrics").text
        assert client.get(deployment.health_check("proxy", deployment.front)[-1]).is_success
    port = deployment.ports["compose-grid"]
    (shared,) = {tuple(deployment.health_check(name, port)) for name in SERVICES}
    finish(shared, {"PATH": PATH, "no_proxy": "*"})


def test_a_reading_becomes_an_estimate(deployment):
    front = f"http://127.0.0.1:{deployment.front}"
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0).isoformat()
    readings = [{"station_id": each["station_id"], "time": hour, "pm25": 123} for each in STATIONS]
    sent = httpx.post(
        f"http://127.0.0.1:{deployment.ports['manifest-ingest']}/v1/batches",
        json={"region": "town", "readings": readings},
        headers={"Authorization": f"Bearer {TOKEN}"},
        timeout=60,
        trust_env=False,
    )
    assert sent.is_success, sent.text
    place = {"lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}
    estimate = eventually(lambda: get(f"{front}/v1/estimate", **place)).json()
    assert estimate["pm25"] == pytest.approx(123, rel=0.1)


def test_the_simulated_city_has_a_forecast(deployment):
    url = f"http://127.0.0.1:{deployment.front}/v1/forecast"
    forecast = eventually(lambda: get(url, region="demo")).json()
    assert forecast["simulated"]
    assert len(forecast["pm25"]) == len(forecast["cells"]) > 0
    metrics = f"http://127.0.0.1:{deployment.ports['manifest-forecast']}/metrics"
    eventually(lambda: 'hazegrid_forecast_origin_seconds{region="demo"}' in get(metrics).text)


def test_the_simulated_crowd_reaches_the_map_through_the_proxy(deployment):
    front = f"http://127.0.0.1:{deployment.front}"
    features = f"http://127.0.0.1:{deployment.ports['compose-features']}/metrics"

    def handled():
        lines = get(features).text.splitlines()
        return sum(
            float(x.split()[-1]) for x in lines if x.startswith("hazegrid_handling_seconds_c")
        )

    before = handled()
    deployment.start("crowd", *deployment.of_compose("simulated-crowd"))
    eventually(lambda: deployment.processes["crowd"].poll() or handled() >= before + 10)
    assert deployment.processes["crowd"].poll() is None
    with httpx.stream(
        "GET", f"{front}/v1/stream?region=demo", timeout=90, trust_env=False
    ) as stream:
        assert "event: estimates" in stream.iter_lines()


def test_the_proxy_serves_the_page_and_hides_the_metrics(deployment):
    with httpx.Client(base_url=f"http://127.0.0.1:{deployment.front}", trust_env=False) as client:
        assert "text/html" in client.get("/").headers["content-type"]
        assert client.post("/v1/devices").status_code == 201
        for path in ("/metrics", "/metrics/", "/%6detrics"):
            assert client.get(path).status_code == 404


def test_the_store_refuses_a_request_without_its_keys(deployment):
    url = f"http://127.0.0.1:{deployment.store_proxy}/hazegrid/data/regions/demo/region.json"
    assert httpx.get(url, trust_env=False).status_code == 403


def test_the_store_has_no_port_outside_its_container(deployment):
    assert not [word for word in deployment.compose["store"]["command"] if "0.0.0.0" in word]
    sockets = psutil.Process(deployment.processes["store"].pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_making_the_bucket_again_keeps_what_is_in_it(deployment, monkeypatch):
    finish(*deployment.of_compose("bucket"))  # as every `up` does
    _, env = deployment.of_compose("api")
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    store = open_store(env["HAZEGRID_STORE"])
    assert store.names("regions") == ["demo", "town"]
    store.put("names/北京 1+1", b"signed")  # the proxy must leave the signed path as it is
    assert (store.names("names"), store.get("names/北京 1+1")) == (["北京 1+1"], b"signed")
