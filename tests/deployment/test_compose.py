import json
import os
import re
import shutil
import sys

import pytest

from tests.deployment.files import (
    CLEAN,
    ROOT,
    SERVICES,
    attempt,
    clone,
    composed,
    output,
    pod,
    program,
    unread,
)
from tests.support.cities import STATIONS, town, write_city

pytestmark = pytest.mark.deployment

ONCE = {"bucket", "topics", "simulated-city"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return composed(tmp_path_factory.mktemp("clone"))


def test_every_port_is_on_loopback(services):
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", [])} == {"127.0.0.1"}


def test_every_server_is_checked_and_restarted(services):
    assert set(SERVICES) < set(services)
    for name in set(services) - ONCE:
        assert services[name]["restart"] == "unless-stopped", name
        assert "healthcheck" in services[name] or name == "simulated-crowd", name


def test_every_variable_is_a_setting(services):
    assert not unread(name for each in services.values() for name in each.get("environment", {}))


def test_every_mounted_file_exists(services):
    folder = services["api"]["build"]["context"]
    binds = [v for s in services.values() for v in s.get("volumes", []) if v["type"] == "bind"]
    assert binds
    for volume in binds:
        assert (ROOT / volume["source"].removeprefix(f"{folder}/")).exists()


def test_no_two_installations_share_a_secret(services, tmp_path):
    def secrets(installation):
        return {
            value
            for each in installation.values()
            for name, value in each.get("environment", {}).items()
            if re.search("TOKEN|PASSWORD|SECRET|KEY", name) and value
        }

    ours, theirs = secrets(services), secrets(composed(tmp_path))
    assert len(ours) == 4
    assert not ours & theirs
    assert min(map(len, ours)) >= 32
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0


def test_without_secrets_compose_says_what_to_run(tmp_path):
    done = attempt(program("docker-compose"), "config", cwd=clone(tmp_path), env=CLEAN)
    assert done.returncode
    assert "run docker/setup" in done.stderr


def test_a_real_city_is_mounted_and_gets_no_simulated_crowd(tmp_path):
    city = write_city(tmp_path / "my town", town(), STATIONS, [])
    services = composed(tmp_path, city)
    (mount,) = services["ingest"]["volumes"]
    assert (mount["source"], mount["read_only"]) == (str(city), True)
    assert mount["target"] == services["ingest"]["environment"]["HAZEGRID_CITIES"]
    assert not [name for name in services if name.startswith("simulated")]


def test_a_folder_of_cities_is_mounted_whole_and_each_key_goes_to_one_service(tmp_path):
    write_city(tmp_path / "cities/town", town(), STATIONS, [])
    composed(tmp_path, tmp_path / "cities")
    with (tmp_path / ".env").open("a") as file:
        file.write("HAZEGRID_OPENAQ_KEY=the-analysts\nHAZEGRID_NOTIFY_URLS=a=the-council\n")
    config = output(program("docker-compose"), "config", "--format=json", cwd=tmp_path, env=CLEAN)
    ingest = json.loads(config)["services"]["ingest"]
    (mount,) = ingest["volumes"]
    assert mount["source"] == str(tmp_path / "cities")
    assert mount["target"] == ingest["environment"]["HAZEGRID_CITIES"]
    assert ingest["environment"]["HAZEGRID_OPENAQ_KEY"] == "the-analysts"
    assert config.count("the-analysts") == config.count("the-council") == 1
    notify = json.loads(config)["services"]["notify"]
    assert notify["environment"]["HAZEGRID_NOTIFY_URLS"] == "a=the-council"


def test_setup_refuses_a_wrong_folder_and_never_replaces_secrets(tmp_path):
    setup, env = clone(tmp_path) / "docker/setup", tmp_path / ".env"
    assert "no city.toml" in attempt(setup, tmp_path).stderr
    assert not env.exists()
    output(setup)
    first = env.read_text()
    assert attempt(setup).returncode == 1
    assert env.read_text() == first


def test_the_image_is_given_what_it_copies_and_runs_as_the_pods_user():
    dockerfile = (ROOT / "Dockerfile").read_text()
    copies = re.findall(r"^COPY (?!--from)(?:--\S+ )*(.+) \S+$", dockerfile, re.M)
    sources = set(" ".join(copies).split())
    assert sources == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / source).exists() for source in sources)
    user = pod("base", "api")["securityContext"]
    assert f"\nUSER {user['runAsUser']}:{user['runAsGroup']}\n" in dockerfile


def test_the_entrypoint_hands_over_the_compiled_kernels_and_its_arguments(tmp_path):
    for folder in ("bin", "numba/forest"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "numba/forest/kernel").write_text("compiled")
    (tmp_path / "bin/hazegrid").symlink_to(shutil.which("echo"))
    shutil.copy(ROOT / "docker/entrypoint", tmp_path / "bin")
    env = {"PATH": f"{tmp_path}/bin:{CLEAN['PATH']}", "NUMBA_CACHE_DIR": f"{tmp_path}/tmp/numba"}
    for _ in range(2):  # a pod's /tmp outlives a restart
        assert output("entrypoint", "run", "grid", env=env) == "run grid\n"
    assert (tmp_path / "tmp/numba/forest/kernel").read_text() == "compiled"


def test_the_entrypoint_compiles_for_a_family_of_processors(tmp_path):
    for folder in ("bin", "numba"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/hazegrid").symlink_to(sys.executable)
    shutil.copy(ROOT / "docker/entrypoint", tmp_path / "bin")
    env = {"PATH": f"{tmp_path}/bin:{CLEAN['PATH']}", "NUMBA_CACHE_DIR": f"{tmp_path}/cache"}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    script = "import numba; print(*numba.njit(lambda: 0).targetctx.codegen().magic_tuple()[1:])"
    assert output("entrypoint", "-c", script, env=env).split() in (["x86-64-v3"], ["generic"])
