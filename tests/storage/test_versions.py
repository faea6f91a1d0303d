"""Documents and messages are upgraded from older versions, and refused from newer ones."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from hazegrid.cli.wiring import service_named
from hazegrid.formats import Format
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.crowd import CrowdReports, decode_crowd_input
from hazegrid.messages.fuser import decode_fuser_input
from hazegrid.messages.grid import decode_grid_input
from hazegrid.messages.learner import TickProcessed, decode_learner_input
from hazegrid.messages.progress import Receipt, decode_progress
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.pipeline.learner.state import STATE as LEARNER_STATE
from hazegrid.pipeline.learner.state import LearnerState
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.checkpoint import Checkpoint, checkpoint_key
from hazegrid.runtime.host import Host
from hazegrid.storage.store import FolderStore
from tests.storage.opening import STATEFUL, queued
from tests.support.cities import NOON


class Inner(BaseModel):
    steps: list[int] = []


class Outer(BaseModel):
    inner: dict[int, list[Inner]] = {}


def format_at(version):
    """Each upgrade notes that it ran."""
    steps = range(2, version + 1)
    upgrades = {n: [lambda document, n=n: document["steps"].append(n)] for n in steps}
    return Format("thing", Inner, upgrades)


@given(st.integers(1, 12), st.integers(1, 12))
def test_each_missing_upgrade_runs_once_and_in_order(written, read):
    writer, reader = format_at(written), format_at(read)
    for write, load in ((writer.dump, reader.load), (writer.seal, reader.unseal)):
        if written <= read:
            assert load(write(Inner())).steps == [*range(written + 1, read + 1)]
        else:
            with pytest.raises(FromNewerRelease, match=f"version {written}.* up to version {read}"):
                load(write(Inner()))


def test_an_unknown_field_is_named_and_its_value_is_not():
    with pytest.raises(Unreadable, match=r"knows no field inner\.1\.0\.device$"):
        Format("thing", Outer).load(b'{"inner": {"1": [{"device": "personal"}]}}')


@pytest.mark.parametrize("stored", [b"{", b"[]", b"{}", b'{"steps": 1}', b"\xff"])
def test_a_document_that_no_upgrade_can_take_is_unreadable(stored):
    with pytest.raises(Unreadable, match="the thing cannot be"):
        format_at(2).load(stored)


def test_a_message_inside_a_state_is_upgraded_by_its_own_chain(monkeypatch):
    clock = TickProcessed(region="r", tick="old", hour=1, time=NOON)
    saved = LEARNER_STATE.dump(LearnerState(clock=clock))
    newer = {clock.version + 1: [lambda clock: clock.update(tick="new")]}
    monkeypatch.setattr(TickProcessed, "upgrades", TickProcessed.upgrades | newer)
    upgraded = LEARNER_STATE.load(saved).clock
    assert (upgraded.tick, upgraded.version) == ("new", clock.version + 1)


TIME, RECEIPT = NOON.isoformat(), {"version": 1, "type": "receipt", "region": "r", "batch": "b"}
OF_THE_RELEASE = {
    "claims": (decode_crowd_input, {"claims": [], "receipt": RECEIPT}),
    "observations": (decode_grid_input, {"receipt": RECEIPT}),
    "tallied": (decode_grid_input, {"signs": []}),
    "withdrawal": (decode_grid_input, {"device": "d", "hours": [1], "erase": True}),
    "mend": (decode_grid_input, {"action": "step"}),
    "clock": (decode_learner_input, {"tick": "", "hour": 1, "time": TIME}),
    "mending": (
        decode_learner_input,
        {"request": "", "changes": 1, "to_sample": 0, "to_issue": 0, "emptied": []},
    ),
    "standings": (decode_progress, {"request": "", "standings": []}),
    "answer": (decode_progress, {"request": ""}),
}


@pytest.mark.parametrize("tag", OF_THE_RELEASE)
def test_a_former_tag_is_read_on_its_own_topic_and_is_free_on_the_others(tag):
    decode, fields = OF_THE_RELEASE[tag]
    raw = json.dumps({"version": 1, "type": tag, "region": "r", **fields}).encode()
    message = decode(raw)
    assert message.type.replace("-", "") == type(message).__name__.lower()
    assert decode(message.encode()) == message
    with pytest.raises(FromNewerRelease):
        decode_fuser_input(raw)


def test_a_former_tag_is_read_inside_a_state():
    clock = TickProcessed(region="r", tick="", hour=1, time=NOON)
    old = clock.model_copy(update={"version": 1, "type": "clock"})
    saved = LEARNER_STATE.dump(LearnerState(clock=old))
    assert b'"type":"clock"' in saved
    assert LEARNER_STATE.load(saved).clock == clock


def test_an_unknown_field_is_an_error_inside_a_message_inside_a_state():
    saved = LEARNER_STATE.dump(
        LearnerState(clock=TickProcessed(region="r", tick="", hour=1, time=NOON))
    )
    with pytest.raises(Unreadable, match=r"knows no field clock\.source"):
        LEARNER_STATE.load(saved.replace(b'"origin"', b'"source"'))


@pytest.mark.parametrize("name", STATEFUL)
def test_a_state_from_a_newer_release_is_refused_untouched(folder, name):
    store, key = FolderStore(folder), checkpoint_key(name, "demo")
    Checkpoint(store, name, "demo").write(b'{"version":999,"content":{}}')
    before = store.get(key)
    envelope = next(each for each in queued(folder) if each.topic == READ_BY[name])
    with pytest.raises(FromNewerRelease, match=f"{key}: the {name} state has version 999"):
        next(Host(service_named(name), store).deliver(Delivery(envelope, "test", 0)))
    assert store.get(key) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda message: message.update(version=999),
        lambda message: message.update(type="not-invented-yet"),
        lambda message: message["receipt"].update(version=999),
    ],
)
def test_a_message_with_anything_newer_waits_and_is_handled_later(folder, change):
    store = FolderStore(folder)
    host, parked = Host(service_named("crowd"), store), parking.all_parked(store)
    message = CrowdReports(region="demo", receipt=Receipt(region="demo", batch="b"))
    change(newer := json.loads(message.encode()))
    waiting = Delivery(Envelope(Topic.CROWD, "demo", json.dumps(newer).encode()), "test", 0)
    with pytest.raises(FromNewerRelease):
        next(host.deliver(waiting))
    host.checkpoint()
    successor = Host(host.kind, store)
    [outputs] = successor.deliver(waiting._replace(envelope=Envelope.of(message)))
    assert [json.loads(each.value)["type"] for each in outputs] == ["event-update"]
    assert parking.all_parked(store) == parked
