"""The runner of a replay whose data are not kept, and its second process."""

import psutil
import pytest

from hazegrid.cli import wiring
from hazegrid.cli.replay import replay
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.history import History
from tests.support.cities import STATIONS, all_read, at, town, write_city, write_simulated
from tests.support.processes import HAZEGRID, eventually, running


def second_process(parent):
    return next((p for p in parent.children() if "spawn_main" in " ".join(p.cmdline())), None)


def test_a_failure_in_the_second_process_is_never_passed_over():
    with wiring.scratch() as (bus, store):
        client = PipelineClient(bus, store)
        with client.watching("town") as check:
            client.open(town(), at(0))
            check()
            bus.publish([Envelope(Topic.FUSER, "town", b"not a message")])
            client.advance_without_waiting(town(), at(1), None)
            with pytest.raises(ServiceFailed, match="fuser failed"):
                check()
        second_process(psutil.Process()).kill()
        with pytest.raises(OSError, match="second process"):
            client.advance(town(), at(2))


def test_a_replay_ends_with_an_error_if_its_last_map_cannot_be_stored(tmp_path, monkeypatch):
    def fail(history, hour):
        raise RuntimeError("no map")

    monkeypatch.setattr(History, "write", fail)
    city = write_city(tmp_path / "city", town(), STATIONS, all_read(0))
    with pytest.raises(ServiceFailed, match="api failed"):
        replay(city, data=tmp_path / "data")


def test_the_second_process_ends_with_a_killed_replay(tmp_path):
    city, points = write_simulated(tmp_path, 48)
    command = [*HAZEGRID, "replay", city, "--at", points, "--out", tmp_path / "out.csv"]
    with running(command, tmp_path / "log", env={"TMPDIR": str(tmp_path)}) as process:
        second = eventually(lambda: second_process(psutil.Process(process.pid)))
        eventually(lambda: any(tmp_path.glob("hazegrid-*/regions/*/checkpoints/learner")))
        process.kill()
        eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
