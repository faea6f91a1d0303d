"""From a posted reading to mail, a webhook and a phone, on both runners, with `notify` killed."""

import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.pipeline.notify.outbox import OUTBOX, outbox_key
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.cluster import Cluster
from hazegrid.storage.alerts import AlertLog
from hazegrid.storage.store import FolderStore
from tests.support.cities import STATIONS
from tests.support.notified import HOOK_SECRET, notified_site, write_watched_city
from tests.support.processes import (
    HAZEGRID,
    Server,
    eventually,
    free_ports,
    hazegrid,
    wait_until_ready,
)


@pytest.fixture(scope="module", params=["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def site(request, tmp_path_factory):
    brokers = request.getfixturevalue("brokers") if request.param == "kafka" else None
    with notified_site(tmp_path_factory.mktemp("site"), brokers) as site:
        site.on_kafka = bool(brokers)
        yield site


def test_no_crossing_is_lost_wherever_notify_is_killed_and_a_repeat_has_its_id(site):
    phones = {above: site.subscribe(level) for level, above in enumerate((35, 75, 115), 2)}
    store, killed = FolderStore(site.store), threading.Event()

    def arrivals(above):
        return min(len(site.posted(above)), len(site.push.received(phones[above])))

    def distinct(above, field):
        return len({each[field] for each in site.push.received(phones[above])})

    def answer(status):
        site.hook.answer = site.push.answer = status

    def restart(meanwhile=lambda: None):
        site.notify.kill()
        killed.set()
        answer(lambda request: 201)
        meanwhile()
        site.notify.start()
        site.wait_until_ready()

    # The first is killed after it has arrived, and before the answer has.
    answer(lambda request: killed.wait(90) and 201)
    site.read(50)
    eventually(lambda: arrivals(35))
    restart()
    eventually(lambda: arrivals(35) >= 2 and is_all_sent(store))
    sent = len(site.posted(35))
    assert distinct(35, "id") == 1

    # The second is killed while it waits to be tried again. The third then comes while `notify` is
    # down or, in one process, just as it is killed.
    answer(lambda request: 503)
    site.read(90)
    eventually(lambda: arrivals(75))
    if site.on_kafka:
        restart(lambda: (site.read(130), eventually(lambda: len(standing(store)) == 3)))
    else:
        site.read(130)
        restart()
    eventually(lambda: arrivals(75) >= 2 and arrivals(115) and is_all_sent(store))

    ids = [each.id for each in sorted(standing(store), key=lambda each: each.above)]
    assert [*dict.fromkeys(each["id"] for each in site.posted())] == ids
    assert [*dict.fromkeys(site.mail.ids())] == ids
    assert len(site.posted(35)) == sent  # what was marked as sent is not sent again
    # A phone is told again at each worse level, and each level has one id.
    for above, levels in ((35, 3), (75, 2), (115, 1)):
        assert distinct(above, "id") == distinct(above, "title") <= levels
    log = site.notify.log.read_text()
    assert "will be tried again" in log
    assert not [text for text in (HOOK_SECRET, "/push/", "Traceback") if text in log]


def test_a_crossing_is_sent_once_even_with_a_second_replica(site, tmp_path):
    phone, store, (port,) = site.subscribe(5), FolderStore(site.store), free_ports(1)
    with ExitStack() as stack:
        if site.on_kafka:
            command = [*HAZEGRID, "run", "notify", "--port", port]
            second = stack.enter_context(Server(command, tmp_path / "second.log", site.env))
            stack.callback(second.stop)
            wait_until_ready(second.process, f"http://127.0.0.1:{port}/readyz")
        site.read(170)
        eventually(lambda: site.posted(150) and site.push.received(phone) and is_all_sent(store))
        assert len(site.posted(150)) == len(site.push.received(phone)) == 1


def is_all_sent(store):
    return not OUTBOX.load(store.get(outbox_key("town"))).waiting


def standing(store, region="town"):
    return AlertLog(store, region).standing().alerts


def test_a_replay_sends_nothing_even_of_the_last_hours(site, tmp_path):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    readings = [
        {"station_id": station["station_id"], "time": now - timedelta(hours=age), "pm25": 90 + age}
        for age in (2, 1, 0)
        for station in STATIONS
    ]
    city = write_watched_city(tmp_path / "past", "past", readings)
    where = ["--kafka"] if site.on_kafka else ["--data", tmp_path / "data"]
    hazegrid("replay", city, *where, env=site.env)
    store = FolderStore(site.store if site.on_kafka else tmp_path / "data")
    assert len(standing(store, "past")) == 2

    site.read(270)  # a live crossing, which follows whatever the replay could have sent
    eventually(lambda: site.posted(250))
    assert {each["alert"]["region"] for each in site.posted()} == {"town"}
    assert not store.get(outbox_key("past"))


@pytest.mark.kafka
def test_a_notify_that_was_never_deployed_is_not_behind(brokers):
    with KafkaBus(Cluster(brokers, prefix="without-notify.", partitions=1)) as bus:
        bus.publish([Envelope(Topic.ALERTS, "town", b"{}")])
        assert bus.spans("notify")[0].end == 1
        assert {lag.service for lag in bus.lags()} == READ_BY.keys() - {"notify"}
