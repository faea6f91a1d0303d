import gzip
import logging
import time
from datetime import timedelta
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from hazegrid.domain.errors import UserError
from hazegrid.pipeline.ingest.feeds.open_meteo import OpenMeteo
from hazegrid.pipeline.ingest.feeds.openaq import OpenAQ
from hazegrid.pipeline.ingest.feeds.quota import Quota, QuotaUsage, RatePolicy
from hazegrid.runtime import lease
from hazegrid.runtime.settings import Settings
from hazegrid.storage.damage import Damaged
from hazegrid.storage.feeds import find_feeds
from tests.feeds.services import KEY, Answer, hourly, location, serving
from tests.support.cities import NOON, at, town

MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def _one_station(services):
    services.locations, services.hours[10] = [location(1, 39.9, 116.4)], [hourly(at(-2), 40)]


def failures(reason):
    labels = {"region": "town", "feed": "openaq", "reason": reason}
    return REGISTRY.get_sample_value("hazegrid_feed_failures_total", labels) or 0


@pytest.mark.parametrize(
    ("answer", "reason", "attempts"),
    [
        (Answer("Bad Gateway", 502), "server", 4),
        (Answer("", 408), "server", 4),
        (Answer("", 429, {"x-ratelimit-reset": 0}), "rate", 4),
        (Answer({"results": []}, cut=True), "network", 4),
        (Answer("<html>Log in to the Wi-Fi</html>"), "reply", 4),
        (Answer({"results": [{"a": "new format"}]}), "reply", 1),
        (Answer({"results": []}), "empty", 1),
        (Answer("", 401), "key", 1),
        (Answer("", 422), "refused", 1),
        (Answer(gzip.compress(b" " * 10**6), headers={"Content-Encoding": "gzip"}), "too-large", 1),
    ],
)
def test_a_failure_is_counted_and_the_next_poll_makes_it_good(
    services, replica, monkeypatch, answer, reason, attempts
):
    monkeypatch.setattr(OpenAQ, "policy", OpenAQ.policy._replace(bytes_per_reply=10**5))
    one, before = replica(OpenAQ), failures(reason)
    services.instead["locations"] += [answer] * attempts
    assert not one.poll(NOON).readings
    assert (len(services.requests), failures(reason)) == (attempts, before + 1)
    assert (one.status.failure, one.metric("newest_seconds")) == (reason, 0)
    assert one.poll(NOON + MINUTE).readings
    assert (one.status.failure, one.status.newest) == (None, at(-2))
    labels = {"region": "town", "feed": "openaq"}
    succeeded = REGISTRY.get_sample_value("hazegrid_feed_success_seconds", labels)
    assert succeeded == (NOON + MINUTE).timestamp()


def test_a_passing_failure_costs_no_poll(services, replica):
    services.instead["hours"] += [Answer("", 500), Answer("{}", cut=True), Answer("", 503)]
    assert replica(OpenAQ).poll(NOON).readings


def test_failed_polls_back_off_up_to_the_period(services, replica):
    services.instead["locations"] += [Answer("", 401)] * 99
    one, tried = replica(OpenAQ), []
    for minute in range(50):
        one.poll(NOON + minute * MINUTE)
        tried += [minute] * (len(services.requests) - len(tried))
    assert tried == [0, 1, 3, 7, 15, 30, 45]


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"x-ratelimit-reset": 7200},
        lambda: {"x-ratelimit-reset": int(time.time()) + 7200},
        lambda: {"Retry-After": formatdate(time.time() + 7200, usegmt=True)},
    ],
)
def test_a_429_stops_every_city_and_replica_for_as_long_as_it_says(
    services, replica, store, headers
):
    services.instead["locations"].append(Answer("", 429, headers()))
    replica(OpenAQ).poll(NOON)
    replica(OpenAQ, town("other"), "two").poll(NOON)
    assert len(services.requests) == 1
    assert Quota(store, "openaq", OpenAQ.policy).take(1, time.time()) == pytest.approx(7200, abs=60)


def test_a_ban_stops_every_city_and_restart_and_is_probed_ever_more_rarely(services, replica, wall):
    services.instead["locations"] += [Answer({"detail": "Forbidden"}, 403)] * 7
    tried = []
    for hour in range(80):
        for one in (replica(OpenAQ), replica(OpenAQ, town("other"), "two")):
            one.poll(wall(at(hour)))
            assert one.status.failure == (None if hour == 79 else "banned")
        tried += [hour] * (len(services.requests) - len(tried))
    assert tried[:8] == [0, 1, 3, 7, 15, 31, 55, 79]


def test_a_ban_on_one_station_ends_the_poll(services, replica):
    services.locations.append(location(2, 39.92, 116.4))
    services.instead["hours"].append(Answer("", 403))
    replica(OpenAQ).poll(NOON)
    assert len(services.requests) == 2


def test_the_released_count_of_calls_still_holds(store):
    store.put("feeds/openaq.json", b'{"version":1,"calls":{"60":{"100":60}},"paused_until":0}')
    assert Quota(store, "openaq", OpenAQ.policy).take(1, 301) == 62


@pytest.mark.parametrize("key", ["feeds/openaq.json", "regions/town/feeds/openaq.json"])
def test_a_damaged_count_or_cursor_is_named_and_may_be_deleted(replica, store, key):
    store.put(key, b'{"cut')
    with pytest.raises(Damaged, match=f"^{key}"):
        replica(OpenAQ).poll(NOON)
    store.delete(key)
    assert replica(OpenAQ).poll(NOON).readings


def test_a_damaged_status_is_passed_over_until_the_next_poll(replica, store):
    store.put("regions/town/feeds/openaq.status.json", b'{"cut')
    assert not find_feeds(store, "town")
    (one := replica(OpenAQ)).poll(NOON)
    assert one.status.newest == at(-2)


def test_the_last_call_of_a_period_is_used_and_no_more_are_made(services, replica):
    spent = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 3000}
    services.instead["hours"].append(Answer({"results": services.hours[10]}, headers=spent))
    services.locations.append(location(2, 39.92, 116.4))
    assert len(replica(OpenAQ).poll(NOON).readings) == 1
    assert len(services.requests) == 2


@given(st.lists(st.tuples(st.floats(0, 20), st.integers(1, 4)), max_size=200))
def test_no_window_ever_holds_more_than_its_limit(wishes):
    spent, limits, now, made = QuotaUsage(), {60: 10, 600: 40}, 1e9, []
    for pause, calls in wishes:
        now += pause
        while wait := spent.take(RatePolicy(limits), calls, now):
            now += wait
        made.append((now, calls))
        for seconds, most in limits.items():
            assert sum(calls for when, calls in made if when >= now - seconds) <= most


def test_cities_share_one_count_of_calls(services, replica, monkeypatch):
    monkeypatch.setattr(OpenAQ, "policy", RatePolicy({86_400: 3}))
    assert replica(OpenAQ).poll(NOON).readings
    assert not replica(OpenAQ, town("other"), "two").poll(NOON).readings
    assert len(services.requests) == 3


def test_the_cursor_moves_only_once_the_batch_is_durable(replica):
    one = replica(OpenAQ)
    one.broken = OSError("the broker is down")
    with pytest.raises(OSError, match="broker"):
        one.poll(NOON)
    assert (one.cursor.succeeded, one.cursor.sent) == (None, {})
    one.broken = None
    assert one.poll(NOON + MINUTE).readings


def test_one_replica_polls_and_another_takes_over_from_a_dead_one(
    services, replica, store, monkeypatch
):
    two = replica(OpenAQ, name="two")
    with lease.Leases(store, "one").holding("town", "openaq"):
        assert not two.poll(NOON).readings
        later = time.time() + lease.LEASE_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert two.poll(NOON).readings
    replica(OpenAQ).poll(NOON + OpenAQ.period - MINUTE)
    assert len(services.asked("locations")) == 1


@pytest.mark.parametrize("kind", [OpenAQ, OpenMeteo])
def test_a_key_reaches_no_log_and_no_other_host(services, replica, store, caplog, tmp_path, kind):
    caplog.set_level(logging.DEBUG)
    with serving() as elsewhere:
        for answers in (
            [Answer("", 302, {"Location": f"{elsewhere.url}/v3/locations?apikey={KEY}"})],
            [Answer("x" * 280 + KEY, 401)],
            [Answer(f"no such key: {KEY}", 500)] * 4,
            [Answer({"results": KEY})] * 4,
            [],
        ):
            services.instead["/v"] += answers
            replica(kind, key=KEY).poll(NOON)
    assert all(KEY in f"{each.query} {each.headers}" for each in services.requests)
    assert not elsewhere.requests
    assert caplog.text.count("failed") == 4
    assert KEY[:8] not in caplog.text
    assert not [path for path in tmp_path.rglob("*.json") if KEY in path.read_text()]


def test_a_key_may_end_in_a_line_break_and_an_odd_one_is_not_quoted(monkeypatch):
    monkeypatch.setenv("HAZEGRID_OPENAQ_KEY", f"{KEY}\n")
    assert Settings.load().openaq_key.get_secret_value() == KEY
    monkeypatch.setenv("HAZEGRID_OPENAQ_KEY", f"“{KEY}”")
    with pytest.raises(UserError, match="HAZEGRID_OPENAQ_KEY") as refused:
        Settings.load()
    assert KEY not in str(refused.value)
