"""The services mend changes to the past with no command to ask them."""

import json
from contextlib import contextmanager
from datetime import timedelta

import pytest

from hazegrid.cli import wiring
from hazegrid.messages.grid import RepairRequest, Tick
from hazegrid.messages.progress import RepairDue, decode_progress
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.grid.past.schedule import QUIET
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.repairs import running_repairs
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.settings import Settings
from hazegrid.storage.history import History
from hazegrid.tools.simulator.city import REGION
from tests.past.playing import (
    CITY,
    FIRST,
    NAME,
    backfill,
    listed,
    of_the_faulty,
    started,
    stored,
    withdraw,
)
from tests.support.cities import STATIONS, all_read, at, town
from tests.support.kafka import fleet
from tests.support.processes import eventually

LAG = 72


@pytest.fixture
def region(tmp_path):
    pipeline = started(tmp_path, FIRST)
    pipeline.live = True
    return pipeline


def is_due_at(pipeline, hour, later=timedelta(0)):
    """Whether a tick makes `grid` call for steps."""
    pipeline.log[Topic.PROGRESS].clear()
    pipeline.tick(REGION.start_of(hour) + later)
    replies = (decode_progress(each.value) for each in pipeline.log[Topic.PROGRESS])
    return any(isinstance(each, RepairDue) for each in replies)


def test_a_lagging_feed_is_mended_once_a_day(region):
    rounds = []
    for hour in range(FIRST, FIRST + 49):
        assert not is_due_at(region, hour)
        backfill(region, [hour - LAG])
        if is_due_at(region, hour, QUIET):
            rounds.append(hour - FIRST)
            list(region.mending(asked=False))
    assert rounds == [0, 24, 48]
    assert len(region.log[Topic.REBUILD]) <= 4  # with the two that are daily anyway
    for hour in range(FIRST - LAG, FIRST + 49 - LAG):
        has_read = bool(of_the_faulty(CITY.readings, [hour]))
        assert stored(region, hour).columns["measured"].any() == has_read


def test_a_withdrawal_or_a_large_backfill_does_not_wait_for_the_next_day(region):
    backfill(region, [FIRST - LAG])
    region.mend()
    withdraw(region, range(FIRST - LAG, FIRST))
    assert not is_due_at(region, FIRST, QUIET / 2)  # its replacement may be on the way
    assert is_due_at(region, FIRST, QUIET)
    list(region.mending(asked=False))

    backfill(region, range(FIRST - 300, FIRST - 200))
    assert is_due_at(region, FIRST, 2 * QUIET)


def test_a_steady_stream_of_backfills_neither_delays_nor_disturbs_a_round(region):
    for minute in range(60):
        backfill(region, [FIRST - 200 + minute])
        assert is_due_at(region, FIRST, timedelta(minutes=minute + 1)) == (minute == 59)
    for step, _ in enumerate(region.mending(asked=False)):
        backfill(region, [FIRST - 400 - step])
    assert stored(region, FIRST - 141).columns["measured"].any()
    assert region.inquire(RepairRequest, action="watch").remaining.waiting == step + 1


def test_a_long_withdrawal_is_carried_through_but_spares_its_replacements(region):
    hours = range(FIRST - 400, FIRST - 100, 24)
    for hour in hours:
        backfill(region, [hour])
    assert withdraw(region, range(FIRST)).withdrawn.next  # and its caller never asks for the rest
    region.send(mode="replacement", readings=of_the_faulty(CITY.readings, hours[-1:]))
    region.restart()
    assert is_due_at(region, FIRST, QUIET)
    list(region.mending(asked=False))
    *gone, replaced = (each for h in hours for each in listed(region, range(h, h + 1)))
    assert len(gone) > 10
    assert ({each.flag for each in gone}, replaced.flag) == ({"withdrawn"}, None)
    assert replaced.station_id == NAME


def test_after_a_failure_it_rests_until_the_next_hour_or_until_it_is_asked(region):
    backfill(region, [FIRST - LAG])
    region.inquire(RepairRequest)
    region.inquire(RepairRequest, action="halt", failure="no luck")
    assert not is_due_at(region, FIRST, QUIET)
    assert region.inquire(RepairRequest, action="watch").remaining.failure == "no luck"
    assert is_due_at(region, FIRST + 1)
    region.inquire(RepairRequest, action="halt", failure="no luck")
    assert region.inquire(RepairRequest).remaining.failure is None


def test_a_replay_is_never_mended_unasked(region):
    region.live = False
    backfill(region, [FIRST - LAG])
    assert not is_due_at(region, FIRST + 2)


def pytest_generate_tests(metafunc):
    """Restarting a fleet is slow, so Kafka is left to `--long`. `test_commands.py` mends on it."""
    if "running" in metafunc.fixturenames:
        kafka = [pytest.param("kafka", marks=pytest.mark.kafka)] * metafunc.config.option.long
        metafunc.parametrize("running", ["embedded", *kafka], indirect=True)


@pytest.fixture
def running(request, tmp_path):
    """Starts the services, and stops them after the block."""
    if request.param == "embedded":
        return lambda: wiring.embedded(tmp_path)
    brokers, prefix = request.getfixturevalue("brokers"), "unattended."
    settings = Settings(brokers=brokers, store=str(tmp_path / "store"), topic_prefix=prefix)

    @contextmanager
    def on_kafka():
        with fleet(brokers, prefix, tmp_path), wiring.on_kafka(settings) as connection:
            yield connection

    return on_kafka


def test_a_gateways_backfill_is_mapped_through_a_restart(running):
    region, hours = town(), range(-130, -100)

    def is_mapped(hour):
        tick = Tick(region=region.name, id="", time=at(0) + QUIET, settings=region, live=True)
        bus.publish([Envelope.of(tick)])
        return History(store, region.name).read(at(hour))

    with running() as (bus, store):
        (client := PipelineClient(bus, store)).open(region, at(0))
        readings = [r for h in hours for r in all_read(h, 40 + h % 7, 50 + h % 5, 60 + h % 3)]
        batch = {"region": region.name, "id": "b", "mode": "backfill", "stations": STATIONS}
        client.send(region.name, "b", json.dumps(batch | {"readings": readings}).encode(), 90)
        assert not is_mapped(hours[0])
        assert client.ask(RepairRequest(region=region.name, action="step"), 90).remaining.to_sample

    with (
        running() as (bus, store),
        running_repairs(PipelineClient(bus, store), Leases(store, "test")),
    ):
        eventually(lambda: is_mapped(hours[-1]), 120)
        maps = [History(store, region.name).read(at(hour)) for hour in hours]
    assert {(m.metadata.revision, m.columns["measured"].sum()) for m in maps} == {(1, 3)}
