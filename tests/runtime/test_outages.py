"""What outlasts a stop, and what must not outlast its time."""

import json
import os
from datetime import UTC, datetime, timedelta

from hazegrid.cli.wiring import service_named
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.ingest.live.housekeeping import sweep
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.host import Host
from hazegrid.runtime.parking import all_parked, park
from hazegrid.storage.history import History
from tests.support.cities import BETWEEN, MIDDLE, STATIONS, all_read, at, town
from tests.support.pipeline import Pipeline


def test_what_a_gateway_wrote_while_no_one_ticked_is_not_ahead(tmp_path):
    pipeline = Pipeline(tmp_path, town(), at(0))
    pipeline.send(stations=STATIONS)
    report = {"time": at(5).isoformat(), "device_id": "d", "type": "haze", **BETWEEN}
    batch = {"region": "town", "readings": all_read(4) + all_read(8), "reports": [report]}
    written = Delivery(
        Envelope(Topic.INGEST, "", json.dumps(batch).encode()), "", 0, at(5).timestamp()
    )
    for envelopes in pipeline.hosts[Topic.INGEST].deliver(written):
        for envelope in envelopes:
            pipeline.publish(envelope)

    refusals = [json.loads(each.value) for each in pipeline.log[Topic.REJECTED]]
    assert [(r["record"], r["code"]) for r in refusals] == [
        (f"readings[{n}]", "ahead") for n in (3, 4, 5)
    ]
    assert not pipeline.log[Topic.INFERENCE]  # only a tick moves time
    pipeline.tick(at(5))
    assert pipeline.estimate(at(4), MIDDLE).pm25 == 50


def test_the_sweep_takes_orphans_and_contributors_data_and_history_only_when_told(tmp_path):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    old, pipeline = now - timedelta(days=10), Pipeline(tmp_path, town(), now - timedelta(days=10))
    pipeline.hosts[Topic.INFERENCE] = Host(service_named("api"), store := pipeline.store)
    pipeline.send(stations=STATIONS, readings=[all_read(0)[0] | {"time": old.isoformat()}])
    pipeline.tick(now)
    for name, time in (("orphan", old), ("fresh", now)):
        store.put(f"photos/inbox/{name}", b"")
        os.utime(tmp_path / "photos/inbox" / name, (time.timestamp(),) * 2)
    for offset, service in enumerate(("crowd", "grid")):
        delivery = Delivery(Envelope(Topic.GRID, "town", b"", old.timestamp()), "", offset)
        park(store, service, delivery, "", personal=service == "crowd")

    history = History(store, "town")
    sweep(store, [town()], history_days=None)
    assert store.names("photos/inbox") == ["fresh"]
    assert [each.service for each in all_parked(store)] == ["grid"]
    assert history.read(old)
    pipeline.restart()
    sweep(store, [town()], history_days=3)
    assert history.read(old)  # with no reading since, the clock may be wrong
    pipeline.send(readings=[all_read(0)[0] | {"time": now.isoformat()}])
    pipeline.restart()
    sweep(store, [town()], history_days=3)
    assert (history.read(old), bool(history.read(now - timedelta(days=2)))) == (None, True)
