"""The runner of a replay whose data are not kept, and its second process."""

import psutil
import pytest

from hazegrid.cli import wiring
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.runtime.bus import Envelope
from tests.support.cities import at, town, write_simulated
from tests.support.processes import HAZEGRID, eventually, running


def second_process(parent):
    return next((p for p in parent.children() if "spawn_main" in " ".join(p.cmdline())), None)


def test_a_failure_in_the_second_process_is_never_passed_over():
    with wiring.scratch() as (bus, store):
        client = PipelineClient(bus, store)
        client.open(town(), at(0))
        bus.publish([Envelope(Topic.FUSER, "town", b"not a message")])

        def play_on():
            for hour in range(1, 100):
                client.advance_without_waiting(town(), at(hour), None)

        with pytest.raises(ServiceFailed, match="fuser failed"):
            play_on()
        second_process(psutil.Process()).kill()
        with pytest.raises(OSError, match="second process"):
            client.advance(town(), at(100))


def test_the_second_process_ends_with_a_killed_replay(tmp_path):
    city, points = write_simulated(tmp_path, 48)
    command = [*HAZEGRID, "replay", city, "--at", points, "--out", tmp_path / "out.csv"]
    with running(command, tmp_path / "log", env={"TMPDIR": str(tmp_path)}) as process:
        second = eventually(lambda: second_process(psutil.Process(process.pid)))
        eventually(lambda: any(tmp_path.glob("hazegrid-*/regions/*/checkpoints/learner")))
        process.kill()
        eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
