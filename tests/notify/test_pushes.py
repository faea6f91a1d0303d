"""Pushes to residents, from stored maps to a local push service."""

import base64
import json
import threading
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from py_vapid import Vapid

from hazegrid.domain.subscriptions import Subscription
from hazegrid.pipeline.notify import backoff, pushes
from hazegrid.pipeline.notify.air import CHANGES, COLUMNS, HOURS, NOT_RAISED, RecentAir, Watches
from hazegrid.pipeline.notify.push_client import PushClient
from hazegrid.storage import subscriptions
from hazegrid.storage.catalogues import save_catalogues
from hazegrid.storage.history import History
from hazegrid.storage.push_key import find_public_key, push_key
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import FolderStore
from tests.api.maps import hour_map
from tests.support.cities import at, town
from tests.support.processes import eventually
from tests.support.push import PushService

TOWN = town()  # its clocks show 20:00 in hour 0
NIGHT = {"start": "20:00", "end": "01:00"}


class City:
    """The push sender, with maps and a clock that the test sets."""

    def __init__(self, store, service, client):
        self.store, self.service, self._client = store, service, client
        self.now, self._revision, self.devices = at(0.5), 0, 0
        save_region(store, TOWN)
        self.restart()

    def restart(self, owns=lambda region: True):
        self.sender = pushes.PushSender(self.store, self._client, owns, lambda: self.now)

    def subscribe(self, service=None, **fields):
        """Returns the browser's subscription, with the device's code."""
        self.devices += 1
        browser, device = (service or self.service).subscription(), f"{self.devices:02x}" * 8
        usual = {"region": "town", "cell": 3, "above": 75, "language": "en", "address": browser}
        subscriptions.subscribe(self.store, device, Subscription(**usual | fields))
        self.sender.on_subscribed(subscriptions.shard_of(device))
        return browser | {"device": device}

    def write(self, hours, pm25, **options):
        self._revision += 1
        hour = hour_map(TOWN, hours, pm25, revision=self._revision, **options)
        History(self.store, "town").write(hour)
        self.sender.on_map("town")

    def hour(self, hours, pm25, **options):
        """Closes an hour, opens the next with the same air, and returns the new pushes' titles."""
        self.now, before = at(hours + 1.1), len(self.service.requests)
        self.write(hours, pm25, **options)
        self.write(
            hours + 1, pm25, **options | {"age": options.get("age", 0) + 1}, provisional=True
        )
        self.settle()
        return [each["title"] for each in self.service.received()[before:]]

    def settle(self):
        """Steps until nothing is due or under way."""

        def is_idle():
            for _ in range(3):
                self.sender.step()
            states = self.sender._shards.values()
            return not any(s.posting or s.due_at <= time.monotonic() for s in states)

        eventually(is_idle)

    def until(self, find):
        return eventually(lambda: self.sender.step() or find())


@pytest.fixture
def city(tmp_path, monkeypatch):
    monkeypatch.setattr(pushes, "RECORD_SECONDS", 0)
    monkeypatch.setattr(backoff, "FIRST_SECONDS", 0.01)
    store = FolderStore(tmp_path, durable=False)
    with (
        PushService() as service,
        PushService() as other,
        PushClient(
            push_key(store), "https://air.example/map", [service.host, other.host]
        ) as client,
    ):
        city = City(store, service, client)
        city.other_service = other
        yield city


RAISED = ["Town: the air at your place is “Lightly polluted”"]
CLEARED = ["Town: PM2.5 at your place is back under 75 µg/m³"]


def test_a_crossing_is_pushed_once_and_clears_after_two_clean_hours(city):
    city.subscribe()
    city.subscribe(above=150)
    series = [75, 100, 70, 70, 100, 50, 50, 50, 100]
    told = []
    for hour, pm25 in enumerate(series):
        told.append(city.hour(hour, pm25))
        city.restart()
    assert told == [[], RAISED, [], [], [], [], CLEARED, [], RAISED]
    assert len({each["id"] for each in city.service.received()}) == 3


def test_a_push_is_signed_translated_and_kept_for_a_phone_that_is_offline(city):
    words = {"Go outside as usual, but you may notice irritation.": "Gehen Sie hinaus."}
    save_catalogues(city.store, "town", {"de": words})
    city.subscribe(language="de-AT")
    city.now = datetime.now(UTC)
    city.write(hours := (city.now - at(0)) // timedelta(hours=1), 100, provisional=True)
    city.settle()
    (request,), (payload,) = city.service.requests, city.service.received()
    assert payload.keys() == {"id", "title", "body", "url", "language", "time"}
    assert (payload["url"], payload["language"]) == ("phone?region=town", "de")
    assert datetime.fromisoformat(payload["time"]) == at(hours)
    assert "Gehen Sie hinaus." in payload["body"]
    assert 3 * 3600 < int(request.headers["TTL"]) <= 5 * 3600
    signed = request.headers["Authorization"]
    assert Vapid.verify(signed)
    assert signed.endswith(f",k={find_public_key(city.store)}")
    claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
    assert (claims["aud"], claims["sub"]) == (f"http://{city.service.host}", "https://air.example")


def test_stale_air_raises_nothing_and_doubtful_air_clears_nothing(city):
    city.subscribe()
    assert not city.hour(0, 100, age=4)
    assert city.hour(1, 100, dispute=1) == [f"In doubt: {RAISED[0]}"]
    assert "smoke or a fault" in city.service.received()[0]["body"]
    doubts = [{"dispute": 2}] * 2 + [{"age": 1}] * 2 + [{"age": 5}] * 2 + [{}]
    assert not any(city.hour(hour, 10, **each) for hour, each in enumerate(doubts, 2))
    assert city.hour(9, 10) == CLEARED


def test_a_camera_raises_a_warning_but_clears_none(city):
    city.subscribe()
    assert city.hour(0, 100, age=9, camera=60) == RAISED
    assert not any(city.hour(hour, 10, camera=-90) for hour in (1, 2, 3))
    assert [city.hour(4, 10), city.hour(5, 10)] == [[], CLEARED]


WITHDRAWN = ["Town: the warning for your place is withdrawn"]


@pytest.mark.parametrize(("corrected", "told"), [(20, WITHDRAWN), (70, WITHDRAWN), (80, [])])
def test_a_corrected_warning_is_withdrawn_and_hides_no_later_one(city, corrected, told):
    city.subscribe()
    assert "Severely" in city.hour(0, 300)[0]
    assert city.hour(0, corrected) == told
    assert "Moderately" in city.hour(1, 133)[0]


def test_an_open_hour_is_withdrawn_only_after_a_large_fall(city):
    city.subscribe()
    for pm25 in (100, 70, 30):
        city.write(0, pm25, provisional=True)
        city.settle()
        assert len(city.service.requests) == (2 if pm25 == 30 else 1)
    assert [each["title"] for each in city.service.received()] == RAISED + WITHDRAWN


def test_each_worse_level_is_told_once(city):
    city.subscribe()
    titles = [city.hour(hour, pm25) for hour, pm25 in enumerate([92, 110, 133, 100, 140, 286])]
    levels = [[title.split("“")[1].split()[0] for title in each] for each in titles]
    assert levels == [["Lightly"], [], ["Moderately"], [], [], ["Severely"]]


def test_one_clean_hour_after_a_bad_one_ends_no_warning(city):
    city.subscribe()
    assert [city.hour(hour, pm25) for hour, pm25 in enumerate([100, 20, 20])] == [
        RAISED,
        [],
        CLEARED,
    ]


def test_replayed_and_old_maps_are_not_pushed(city):
    city.subscribe()
    city.write(0, 100)
    city.settle()
    city.now = at(5.5)
    city.write(1, 100, provisional=True)
    city.settle()
    assert not city.service.requests


@pytest.mark.parametrize(("at_the_end", "told"), [(100, RAISED), (30, [])])
def test_a_crossing_in_quiet_hours_is_sent_at_their_end_if_it_holds(city, at_the_end, told):
    city.subscribe(quiet=NIGHT)
    assert not any(city.hour(hour, 100) for hour in range(4))
    assert city.hour(4, at_the_end) == told


def test_quiet_hours_end_without_a_new_map(city, monkeypatch):
    monkeypatch.setattr(pushes, "CHECK_SECONDS", 0)
    city.subscribe(quiet={"start": "07:00", "end": "21:30"})
    assert not city.hour(0, 100)
    city.now = at(1.5)
    assert city.until(city.service.received)


def test_a_failed_push_is_repeated_with_its_id_through_a_restart(city, caplog):
    browser, statuses = city.subscribe(), [500, 307, 429]
    city.service.answer = lambda request: statuses[len(city.service.requests) % 3]
    city.write(0, 100, provisional=True)
    city.until(lambda: len(city.service.requests) >= 3)
    city.service.answer = lambda request: 201
    city.restart()
    city.until(lambda: subscriptions.find_subscription(city.store, browser["device"]).delivered)
    assert len({each["id"] for each in city.service.received()}) == 1
    assert len({each.path for each in city.service.requests}) == 1  # no redirect was followed
    assert "will be tried again" in caplog.text
    assert "/push/" not in caplog.text


@pytest.mark.parametrize("status", [404, 410])
def test_a_subscription_that_the_browser_has_ended_is_dropped(city, status):
    browser, city.service.answer = city.subscribe(), lambda request: status
    city.hour(0, 100)
    assert not subscriptions.find_subscription(city.store, browser["device"])


def test_a_host_that_hangs_delays_no_other_and_an_erasure_meanwhile_stands(city):
    released = threading.Event()
    city.other_service.answer = lambda request: released.wait(90) and 201
    stuck = city.subscribe(city.other_service)
    city.write(0, 100, provisional=True)
    city.until(lambda: city.other_service.requests)
    city.subscribe()
    city.until(lambda: city.service.requests)
    subscriptions.erase(city.store, stuck["device"])
    released.set()
    city.settle()
    assert not subscriptions.find_subscription(city.store, stuck["device"])


def test_a_host_that_is_no_longer_allowed_gets_nothing(city, caplog):
    with PushService() as unlisted:
        city.subscribe(unlisted)
        city.write(0, 100, provisional=True)
        city.until(lambda: "HAZEGRID_PUSH_HOSTS does not allow it" in caplog.text)
        assert not unlisted.requests


def test_only_the_replica_that_owns_a_region_pushes(city):
    owned = set()
    city.restart(owned.__contains__)
    city.subscribe()
    assert not city.hour(0, 100)
    owned.add("town")
    assert city.until(city.service.received)


def test_a_map_that_changes_nothing_reads_no_subscription(city, monkeypatch):
    for _ in range(20):
        city.subscribe()
    assert city.hour(0, 100) == RAISED * 20
    read, get_tagged = [], city.store.get_tagged
    monkeypatch.setattr(city.store, "get_tagged", lambda key: read.append(key) or get_tagged(key))
    assert not city.hour(1, 110)
    assert not [key for key in read if key.startswith(subscriptions.FOLDER)]


def test_changing_the_language_does_not_repeat_a_warning(city):
    device = city.subscribe()["device"]
    assert city.hour(0, 100) == RAISED
    changed = {"language": "pl", "last": None, "delivered": False}
    again = subscriptions.find_subscription(city.store, device).model_copy(update=changed)
    subscriptions.subscribe(city.store, device, again)
    city.restart()
    assert not city.hour(1, 100)


ESTIMATE = st.tuples(
    st.sampled_from([np.nan, 10, 59, 70, 100]), st.sampled_from([0, 0, 0, 1, 4]), st.booleans()
)


@given(
    st.lists(ESTIMATE, min_size=HOURS, max_size=HOURS), st.integers(-2, HOURS), st.integers(0, 4)
)
def test_any_air_is_told_at_most_once_and_only_certain_air_ends_a_warning(hours, raised, behind):
    pm25, age, dispute = np.array(hours, float).T[:, :, None]
    columns = {"pm25": pm25, "evidence_age_hours": age, "dispute": dispute, "stale": age > 3}
    columns = {name: np.where(np.isnan(pm25), np.nan, columns.get(name, 0)) for name in COLUMNS}
    newest, now = TOWN.hour_of(at(0)), at(behind)
    air = RecentAir(TOWN, newest, columns, np.arange(HOURS) < HOURS - 1, now)
    raised_in, told = newest - raised if raised >= 0 else NOT_RAISED, []
    for _ in range(3):
        (code,) = air.changes(Watches(*np.array([[0, 75, raised_in, 100, 0, 0]]).T), now)
        if change := CHANGES[code]:
            hour, values = air.evidence(change, 0, 75)
            assert values["evidence_age_hours"] + behind <= 3
            assert values["pm25"] > 75 if change == "raised" else values["pm25"] <= 75
            assert change != "cleared" or values["pm25"] < 60
            assert change == "raised" or not (values["dispute"] or dispute[-1])
            raised_in = TOWN.hour_of(hour) if change == "raised" else NOT_RAISED
            told.append(change)
    assert len(told) <= 1
