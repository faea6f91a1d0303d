"""Notices to the operator's addresses, through the real handler, Apprise and local servers."""

import json
import logging
import threading
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from hazegrid.domain.errors import UserError
from hazegrid.messages.public import Alert
from hazegrid.pipeline.notify import backoff, outbox
from hazegrid.pipeline.notify.channels import channels_of
from hazegrid.pipeline.notify.notices import NoticeSender
from hazegrid.pipeline.notify.service import Notifier
from hazegrid.runtime.settings import Settings
from hazegrid.storage.catalogues import save_catalogues
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import FolderStore
from tests.support.cities import BETWEEN, at, town
from tests.support.mail import mail_server
from tests.support.processes import eventually, free_ports, hazegrid
from tests.support.push import Receiver
from tests.support.traces import files_in, traces

SECRET = "s3cr3t-t0ken"


def alert(number=1, hour=0, code="school", **fields):
    usual = {"region": "town", "state": "raised", "place": "School", "above": 75, "cell": 0}
    usual |= {"pm25": 115.2, "low": 90, "high": 160, "live": True, "simulated": False, **BETWEEN}
    name = f"{at(hour):%Y%m%dT%H%MZ}-{number:06}-{code}"
    return Alert(**usual | {"id": name, "time": at(hour)} | fields)


class Office:
    """`notify` on one thread, with a clock that the test sets."""

    def __init__(self, folder):
        self.store, self.now = FolderStore(folder, durable=False), at(0.5)
        save_region(self.store, town())

    def start(self, urls, routes="", **options):
        self.channels = channels_of(Settings(notify_urls=urls, notify_routes=routes))
        options = {"owns": lambda region: True, "now": lambda: self.now} | options
        self.sender = NoticeSender(self.store, self.channels, **options)

    def queue(self, *alerts):
        for each in alerts:
            handler = Notifier(self.store)
            assert handler.handle(handler.decode(each.encode())) == []

    def send(self, *alerts):
        self.queue(*alerts)
        self.sender.read_outboxes()
        for channel in self.channels:
            self.sender.send_due(channel)

    def waiting(self):
        return outbox.update_outbox(self.store, "town", lambda _: None).waiting


@pytest.fixture
def office(tmp_path, monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_SECONDS", 0)
    return Office(tmp_path)


@pytest.fixture
def hook():
    with Receiver() as receiver:
        receiver.url = f"json://user:{SECRET}@{receiver.host}/{SECRET}"
        yield receiver


def got(hook, path=f"/{SECRET}"):
    return [json.loads(each.body) for each in hook.requests if each.path == path]


def count(address, outcome):
    labels = {"address": address, "outcome": outcome}
    return REGISTRY.get_sample_value("hazegrid_notices_total", labels)


def test_an_alert_reaches_mail_and_a_webhook_once_under_its_id(office, hook):
    with mail_server() as mail:
        office.start(f"mail={mail.url} hook={hook.url}", public_url="https://air.example")
        office.send(raised := alert(), alert(2, live=False))
        office.send(raised)  # as after a crash before the commit
    (letter,), (posted,) = mail.messages, got(hook)
    assert letter["X-Hazegrid-Notice"] == posted["id"] == raised.id
    assert letter["Subject"] == posted["title"] == "Town, School: PM2.5 is over 75 µg/m³"
    assert letter.get_content().splitlines() == posted["message"].splitlines()
    assert posted["message"].splitlines() == [
        "In the hour from Sat 1 Mar, 20:00, PM2.5 was 115.2 µg/m³ (“Moderately polluted”), and "
        "likely between 90 and 160.",
        "Exercise a little less outside.",
        "Children, older people, and people with heart or lung disease: "
        "Avoid long or hard exercise outside.",
        "See the map: https://air.example/?region=town",
        f"Notice {raised.id}",
    ]
    assert Alert(**posted["alert"]) == raised
    assert (posted["late"], posted["superseded"], posted["test"]) == (False, False, False)
    assert not office.waiting()


@pytest.mark.parametrize(
    ("fields", "title", "line"),
    [
        ({"state": "cleared", "pm25": 20}, "is back under 75", "20 µg/m³ (“Excellent”)"),
        ({"disputed": True}, "In doubt: Town", "If the air is “Heavily polluted”"),
        ({"hours": 24}, "the 24-hour mean is over 75", "24 hours up to Sat 1 Mar, 21:00"),
        ({"district": "Old Town"}, "is over 75", "mean over the district of Old Town"),
        ({"chance": 0.62, "peak_time": at(12)}, "may go over 75", "21:00 is 62%"),
        ({"chance": 0.1, "peak_time": at(12), "state": "cleared"}, "unlikely", "2 Mar, 08:00"),
        ({"state": "cleared", "withdrawn": "corrected"}, "is withdrawn", "have been corrected"),
        ({"state": "cleared", "withdrawn": "removed"}, "is withdrawn", "not mean that the air is"),
        ({"station_id": "w1", "fault": "stuck"}, "left out of the map", "the same value hour"),
        ({"station_id": "w1", "fault": "silent"}, "has gone silent", "id is w1"),
        ({"station_id": "w1", "fault": "silent", "state": "cleared"}, "works again", "id is w1"),
        ({"station_id": "*", "fault": "silent"}, "many stations have failed", "began in the hour"),
    ],
)
def test_each_kind_of_alert_has_its_own_words(office, hook, fields, title, line):
    office.start(f"hook={hook.url}", "hook=*/air,*/faults")
    office.send(alert(**fields))
    (posted,) = got(hook)
    assert title in posted["title"]
    assert line in posted["message"]


def test_a_notice_is_in_the_citys_language_and_says_if_the_city_is_simulated(office, hook):
    save_region(office.store, town(language="de", simulated=True))
    save_catalogues(office.store, "town", {"de": {"Simulated: {title}": "Simuliert: {title}"}})
    office.start(f"hook={hook.url}")
    office.send(alert())
    (posted,) = got(hook)
    assert posted["title"].startswith("Simuliert: Town")
    assert "Sa., 1. März, 20:00, PM2.5 was 115,2" in posted["message"]


def test_a_places_name_stays_text(office, hook):
    name = "<b>A</b> [x](y)\r\nBcc: other@city.example"
    with mail_server() as mail:
        office.start(f"mail={mail.url}&format=html hook={hook.url}?format=markdown")
        office.send(alert(place=name, district=name))
    (letter,), (posted,) = mail.messages, got(hook)
    assert not letter["Bcc"]
    assert "<b>A</b> [x](y) Bcc: other" in letter["Subject"]
    html = letter.get_body(["html"]).get_content()
    assert "&lt;b&gt;A" in html
    assert "<b>" not in html
    assert r"\[x\]\(y\)" in posted["message"]


def test_cities_and_faults_go_only_where_they_are_routed(office, hook):
    save_region(office.store, town("port"))
    names = ("public", "crew", "port")
    office.start(" ".join(f"{n}=json://{hook.host}/{n}" for n in names), "crew=*/faults port=port")
    air, fault, port = alert(1), alert(2, station_id="w1", fault="silent"), alert(3, region="port")
    office.send(air, fault, port)
    found = {name: {each["id"] for each in got(hook, f"/{name}")} for name in names}
    assert found == {"public": {air.id, port.id}, "crew": {fault.id}, "port": {port.id}}


def test_failures_are_retried_in_order_and_a_late_notice_says_so(office, hook):
    hook.answer = lambda request: 500
    office.start(f"slow={hook.url}")
    alerts = [alert(1), alert(2, code="park"), alert(3, state="cleared")]
    office.send(*alerts)
    office.send()
    assert [each["id"] for each in got(hook)] == [alerts[0].id] * 2
    assert (count("slow", "failed"), count("slow", "sent")) == (2, 0)
    office.now += timedelta(hours=1)
    assert REGISTRY.get_sample_value("hazegrid_notice_wait_seconds", {"address": "slow"}) == 3600

    hook.requests, hook.answer = [], lambda request: 200
    office.start(f"slow={hook.url}")  # as after a restart
    office.send()
    assert [each["id"] for each in got(hook)] == [each.id for each in alerts]
    openings = [each["title"].partition(":")[0] for each in got(hook)]
    assert openings == ["Out of date", "Delayed", "Delayed"]
    assert count("slow", "sent") == 3


def test_advice_is_for_the_newest_hour_and_never_for_a_days_mean(office, hook):
    office.start(f"hook={hook.url}")
    latest = {"time": at(0), "pm25": 428, "low": 300, "high": 500, "disputed": False}
    office.send(alert(time=at(-8), pm25=82, latest=latest), alert(2, code="day", hours=24, pm25=80))
    hourly, daily = (each["message"] for each in got(hook))
    assert all(text in hourly for text in ("12:00, PM2.5 was 82", "was 428", "Avoid being active"))
    assert "as usual" not in hourly + daily


def test_a_refused_notice_lets_others_pass_and_a_redirect_is_not_followed(office, hook):
    hook.answer = lambda request: 400 if b"Odd" in request.body else 200
    office.start(f"picky={hook.url}")
    odd, park, end = alert(place="Odd"), alert(2, code="park"), alert(3, state="cleared")
    office.send(odd, park, end)
    office.send()
    assert [each["id"] for each in got(hook)] == [odd.id, park.id, odd.id]
    assert not office.channels[0].plugin().redirects


def test_notices_outlast_a_start_without_their_address(office, hook, caplog):
    hook.answer = lambda request: 500
    office.start(f"hook={hook.url}")
    office.send(alert())
    office.start(f"other={hook.url}", "other=twon")
    office.send()
    assert "names the city twon, which has no map" in caplog.text
    hook.requests, hook.answer = [], lambda request: 200
    office.start(f"hook={hook.url}")
    office.send()
    assert [each["id"] for each in got(hook)] == [alert().id]


def test_the_pause_after_a_failure_doubles_up_to_a_limit():
    pauses = [(last := backoff.Backoff().after_failure()).pause]
    pauses += [(last := last.after_failure()).pause for _ in range(8)]
    assert pauses == [1, 2, 4, 8, 16, 32, 64, 120, 120]
    assert not last.is_over


def test_an_address_that_hangs_delays_no_other(office, hook):
    released = threading.Event()
    hook.answer = lambda request: 200 if request.path == "/quick" or released.wait(90) else 500
    office.start(f"stuck=json://{hook.host}/stuck?rto=90 quick=json://{hook.host}/quick")
    with office.sender.running():
        office.queue(alert(1), alert(2, code="park"))
        eventually(lambda: len(got(hook, "/quick")) == 2 and got(hook, "/stuck"))
        assert len(got(hook, "/stuck")) == 1
        released.set()
        eventually(lambda: not office.waiting())
    assert len(got(hook, "/stuck")) == 2


def test_old_alerts_are_not_sent_at_the_first_start_but_are_after_an_outage(office, hook):
    office.start(f"old={hook.url}")
    office.send(alert(hour=-100), alert(hour=-2))
    assert (got(hook), office.waiting(), count("old", "given-up")) == ([], [], 0)

    office.now = at(30)
    office.start(f"old={hook.url}")
    removed = alert(hour=29, time=at(-100), state="cleared", withdrawn="removed", code="park")
    office.send(alert(hour=1), recent := alert(hour=20), removed)
    assert [(each["id"], each["late"]) for each in got(hook)] == [
        (recent.id, True),
        (removed.id, False),
    ]
    assert count("old", "given-up") == 1


def test_only_the_replica_that_owns_a_region_sends(office, hook):
    office.start(f"hook={hook.url}", owns=lambda region: False)
    office.send(alert())
    assert not got(hook)
    assert len(office.waiting()) == 1


def test_a_damaged_outbox_stops_nothing(office, hook):
    office.start(f"hook={hook.url}")
    office.store.put(outbox.outbox_key("town"), b"{")
    office.send(alert())
    assert len(got(hook)) == 1


def test_an_address_is_in_no_log_metric_or_file(office, hook, tmp_path, caplog):
    caplog.set_level(1)
    hook.answer, closed = lambda request: 403, f"127.0.0.1:{free_ports(1)[0]}"
    mail = f"mailto://user:{SECRET}@{closed}?from=a@city.example&to={SECRET}@city.example"
    office.start(f"hook={hook.url} dead=json://{closed}/{SECRET} mail={mail}")
    office.send(alert())
    causes = [r.getMessage().partition(": ")[2] for r in caplog.records if r.levelno > logging.INFO]
    assert causes[0] == "it answered with the status 403"
    assert [each[:23] for each in causes[1:]] == ["it could not be reached"] * 2
    seen = files_in(tmp_path) | {"log": caplog.text.encode()}
    seen |= {
        "metrics": repr([*REGISTRY.collect()]).encode(),
        "repr": repr(office.channels).encode(),
    }
    assert not traces(seen, {text: text.encode() for text in (SECRET, hook.host, closed)})


@pytest.mark.parametrize(
    ("urls", "routes", "cause"),
    [
        (f"json://127.0.0.1/{SECRET}?a=b", "", "entry 1 should start with a name"),
        (f"a=nonsense://{SECRET}", "", "cannot use the URL named a"),
        (f"a=json://127.0.0.1/{SECRET} a=json://127.0.0.1", "", "entry 2 has the name"),
        (f"a=json://127.0.0.1/x,b=json://127.0.0.1/{SECRET}", "", "white space between"),
        ("a=json://127.0.0.1", "b=town", "no URL is named b"),
        ("a=json://127.0.0.1", f"a=json://{SECRET}", "a route is CITY/air or CITY/faults"),
    ],
)
def test_a_mistaken_setting_is_named_and_not_quoted(monkeypatch, caplog, urls, routes, cause):
    monkeypatch.setenv("HAZEGRID_NOTIFY_URLS", urls)
    monkeypatch.setenv("HAZEGRID_NOTIFY_ROUTES", routes)
    with pytest.raises(UserError, match=cause) as error:
        channels_of(Settings.load())
    assert SECRET not in f"{error.value} {caplog.text}"


def test_the_command_sends_a_test_and_names_the_address_that_failed(office, hook, tmp_path):
    urls = f"good={hook.url} dead=json://127.0.0.1:{free_ports(1)[0]}/{SECRET}"
    env = {"HAZEGRID_NOTIFY_URLS": urls, "HAZEGRID_LOG_LEVEL": "debug"}
    said = hazegrid("notify", "test", "--data", tmp_path, env=env, expect=1)
    (posted,) = got(hook)
    assert posted["test"]
    assert f"good accepted the notice {posted['id']}" in said
    assert "dead did not get the notice: it could not be reached" in said
    assert SECRET not in said
