"""From the last release to this code, on Kafka, while data keeps coming."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from hazegrid.messages.topics import Topic
from hazegrid.runtime.parking import all_parked
from tests.faults.admin import settings_of
from tests.faults.sites import SERVICES, OnKafka
from tests.support.processes import eventually, hazegrid

pytestmark = [pytest.mark.faults, pytest.mark.kafka, pytest.mark.s3]

RELEASE = "0b456d6"
RELEASED_SERVICES = [name for name in SERVICES if name not in ("forecast", "notify")]
PRINT_TICK = """
import sys, pathlib, hazegrid
from hazegrid.domain.internal.grid import Tick
from hazegrid.ingest.city_file import read_region
assert hazegrid.__file__.startswith(sys.argv[1])
region = read_region(pathlib.Path(sys.argv[2]))
tick = Tick(region=region.name, id="", time=region.first_hour, settings=region, live=True)
print(tick.encode().decode())
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Its `services` folder."""
    folder = tmp_path_factory.mktemp("released")
    archive = ["git", "archive", "-o", folder / "code.tar", RELEASE, "services"]
    if subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True).returncode:
        pytest.skip(f"needs a git clone that has commit {RELEASE}")
    subprocess.run(["tar", "-xf", "code.tar"], cwd=folder, check=True)
    return str(folder / "services")


def is_behind(site, service):
    return any(lag.messages for lag in site.bus.lags() if lag.service == service)


def test_an_upgrade_under_traffic_loses_nothing(java, weed, released, form, tmp_path, monkeypatch):
    with OnKafka(tmp_path, form.regions, form.stations) as site:
        old = {"PYTHONPATH": released}
        for town, city in zip(site.towns, site.cities, strict=True):
            command = [sys.executable, "-c", PRINT_TICK, released, city]
            town.tick = json.loads(subprocess.check_output(command, env=old))
        site.start_servers(1, monkeypatch)
        hazegrid("topics", env=site.env | old)
        site.connect()
        site.start_services(RELEASED_SERVICES, env=old)
        site.open()

        with site.fault("upgrade", form.hours):
            town, hours = site.towns[0], 30 if form.long else 6  # the long form has a rebuild
            eventually(lambda first=town.hour: town.hour > first + hours, 600)
            # The last goes first, so that each leaves the old release's messages on its topic.
            for name in ("api", "fuser", "rebuild", "learner", "grid", "crowd", "features"):
                if name in ("learner", "crowd"):
                    site.services[name].kill()  # as past a grace period
                else:
                    assert site.services[name].stop() == 0
                if name in ("api", "learner"):
                    eventually(lambda name=name: is_behind(site, name))
            site.services["ingest"].stop()
            # Only now may a new `grid` run: an old `learner` would park what it relays.
            site.start_services(RELEASED_SERVICES)
            # The new service may come last, and then finds its messages waiting.
            eventually(lambda: any(span.end for span in site.bus.spans("forecast")))
            site.services["forecast"] = site.replica("forecast")
            eventually(lambda first=town.hour: town.hour > first + form.hours, 600)
        assert not all_parked(site.store)
        settings = asyncio.run(settings_of(site, Topic.INGEST))
        assert settings["message.timestamp.type"] == "LogAppendTime"
        assert settings["retention.ms"] == str(48 * 3_600_000)  # as the release made it
