"""A phone's whole way, over HTTP, on both runners."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import numpy as np
import obstore.store
import pytest

from hazegrid.domain.devices import device_code
from hazegrid.messages.photos import INBOX
from hazegrid.storage import blocks
from hazegrid.storage.store import open_store
from tests.faults.traffic import device_of
from tests.support.kafka import fleet
from tests.support.photos import CAMERAS
from tests.support.processes import HAZEGRID, eventually, free_ports, running, wait_until_ready
from tests.support.sunlit import write_sunlit_city
from tests.support.traces import files_in, needles_of, traces

BUCKET = "s3://hazegrid/phones"
ON_KAFKA = pytest.param("kafka", marks=[pytest.mark.kafka, pytest.mark.s3])


@pytest.fixture(scope="module", params=["embedded", ON_KAFKA])
def town(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    place = write_sunlit_city(folder / "city")
    with ExitStack() as stack:
        if request.param == "embedded":
            (port,) = free_ports(1)
            command = [*HAZEGRID, "serve", "city", "--port", port, "--data", "store"]
            process = stack.enter_context(running(command, folder / "serve.log", cwd=folder))
            urls = dict.fromkeys(("ingest", "api"), f"http://127.0.0.1:{port}")
            wait_until_ready(process, f"{urls['api']}/readyz")
            store = open_store(str(folder / "store"))
        else:
            environment = stack.enter_context(pytest.MonkeyPatch.context())
            for name, value in request.getfixturevalue("s3").items():
                environment.setenv(name, value)
            store = open_store(BUCKET)
            brokers, cities = request.getfixturevalue("brokers"), str(folder / "city")
            services = stack.enter_context(
                fleet(brokers, "phones.", folder, HAZEGRID_CITIES=cities, HAZEGRID_STORE=BUCKET)
            )
            services.start("ingest")
            urls = services.urls
        ingest, api = (
            stack.enter_context(httpx.Client(base_url=urls[name], timeout=30, trust_env=False))
            for name in ("ingest", "api")
        )

        def files():
            """The store's, and the logs."""
            bucket = obstore.store.from_url(BUCKET) if request.param == "kafka" else None
            keys = [each["path"] for each in bucket.list().collect()] if bucket else []
            objects = {key: store.get(key) or b"" for key in keys}
            return objects | {n: data for n, data in files_in(folder).items() if n[:5] != "city/"}

        operator = {"Authorization": f"Bearer {store.get('operator-token').decode()}"}
        yield SimpleNamespace(
            ingest=ingest,
            api=api,
            place=place,
            store=store,
            operator=operator,
            files=files,
            runner=request.param,
        )


class Phone:
    def __init__(self, town):
        self.town, registration = town, town.ingest.post("/v1/devices").json()
        self.token = registration["token"]
        self.headers = {"Authorization": f"Bearer {self.token}"}
        assert "deleted" in registration["privacy"]

    def post(self, data, **fields):
        files = {"photo": ("IMG_1.jpg", data)}
        return self.town.ingest.post("/v1/photos", files=files, data=fields, headers=self.headers)

    def report(self, kind="smoke", **fields):
        report = {"type": kind, **self.town.place, **fields}
        return self.town.ingest.post("/v1/reports", json=report, headers=self.headers)

    def erase(self):
        """Asks again for as long as it is told to."""

        def answered():
            answer = self.town.ingest.delete("/v1/devices/me", headers=self.headers)
            return answer.status_code != 503 and answer

        return eventually(answered)

    def score(self):
        return self.town.ingest.get("/v1/devices/me", headers=self.headers).json()

    def outcome(self, receipt):
        def settled():
            found = self.town.api.get(receipt.json()["outcome"], headers=self.headers).json()
            return found["code"] != "pending" and found

        assert receipt.status_code == 202
        return eventually(settled)


def test_a_photo_changes_its_cell_once_and_is_then_deleted(town):
    report = town.api.get("/v1/photo-model").json()
    assert (report["ready"], report["labelled_view"]["correlation"] > 0.7) == (True, True)
    now = {"time": datetime.now(UTC).isoformat(), **town.place}

    def estimate():
        return town.api.get("/v1/estimate", params=now).json()

    before, phone = eventually(lambda: "pm25" in estimate() and estimate()), Phone(town)
    receipt = phone.post(photo := CAMERAS[0].photo(3 * before["pm25"], 50, 1), **now)
    outcome = phone.outcome(receipt)
    assert (outcome["code"], outcome["estimate"]) == ("used", estimate())
    assert outcome["use"] == {"kept": "training", "model_ready": True, "can_earn_points": True}
    assert [(c["type"], c["code"]) for c in phone.score()["checks"]] == [("photo", "waiting")]
    assert estimate()["pm25"] > before["pm25"]  # a little, as the phone is new
    assert (
        len(town.api.get("/v1/grid").json()["cells"]) > 48 * 48
    )  # the other tiles are still there

    assert phone.post(photo, **now).json() == receipt.json()
    assert phone.outcome(receipt) == outcome
    assert not [
        name for name in town.store.names(INBOX) if name.startswith(phone.score()["device"])
    ]
    assert town.api.get(receipt.json()["outcome"], headers=Phone(town).headers).status_code == 404


def test_a_refused_photo_says_why_and_can_be_mended(town):
    phone, photo, time = Phone(town), CAMERAS[1].photo(30, 50, 1), datetime.now(UTC)
    for data, fields, code in [
        (b"not a photo", {}, "unreadable"),
        (photo, {"time": time.isoformat()}, "no-position"),
        (photo, {"lat": -80, "lon": 0}, "outside-region"),
        (photo, {"time": (time - timedelta(days=5)).isoformat(), **town.place}, "too-old"),
    ]:
        assert phone.outcome(phone.post(data, **fields))["code"] == code


def test_a_bad_upload(town):
    phone = Phone(town)
    assert "both lat and lon" in phone.post(b"x", lat=1).json()["detail"]
    assert "ISO 8601" in phone.post(b"x", time="noon").json()["detail"]
    assert town.ingest.post("/v1/photos", content=b"x", headers=phone.headers).status_code == 422
    assert phone.post(np.zeros(64_100_000, np.uint8).tobytes()).status_code == 413


def test_tokens_do_not_cross(town):
    phone = Phone(town)
    assert town.ingest.post("/v1/batches", json={}, headers=phone.headers).status_code == 401
    phone.headers["Authorization"] = phone.headers["Authorization"].replace(" ", " 0")
    assert phone.post(b"x").status_code == 401


def test_a_device_is_limited_and_its_neighbours_are_not(town):
    phone = Phone(town)
    answers = [phone.post(b"x", lat=1) for _ in range(121)]
    assert [answer.status_code for answer in answers[-2:]] == [422, 429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 3600
    assert Phone(town).post(b"x").status_code == 202


def test_reports_make_an_event_until_a_device_is_blocked_or_erased(town):
    def agreeing():
        return [each["devices"] for each in town.api.get("/v1/events").json()["events"]]

    phones, now = [Phone(town) for _ in range(4)], datetime.now(UTC).isoformat()
    codes = [phone.report(time=now).json()["code"] for phone in [*phones, phones[0]]]
    assert (codes, agreeing()) == (["counted"] * 4 + ["duplicate"], [4])

    code = phones[0].score()["device"]
    block = f"/v1/devices/{code}/block"
    assert town.ingest.put(block, headers=phones[1].headers).status_code == 401
    assert town.ingest.put(block, headers=town.operator).status_code == 204
    listed = town.ingest.get("/v1/devices", headers=town.operator).json()
    assert (listed["blocked"], listed["devices"][0]["device"], agreeing()) == ([code], code, [3])
    assert phones[0].report().status_code == phones[0].post(b"x").status_code == 403
    assert [(p["code"], p["until"]) for p in phones[0].score()["pauses"]] == [("blocked", None)]
    town.ingest.delete(block, headers=town.operator)
    assert phones[0].score()["pauses"][0]["until"] is not None
    assert phones[0].report("jam").json()["code"] == "counted"

    phone = phones[1]
    phone.outcome(receipt := phone.post(CAMERAS[0].photo(40, 50, 7), time=now, **town.place))
    assert (phone.score()["photos"], phone.score()["reports"]) == (1, 1)
    assert phone.erase().status_code == 204
    assert (phone.score()["photos"], phone.score()["reports"], agreeing()) == (0, 0, [])
    assert town.api.get(receipt.json()["outcome"], headers=phone.headers).status_code == 404


def test_once_it_says_erased_no_byte_of_the_store_or_the_logs_is_the_devices(town):
    phone, now = Phone(town), datetime.now(UTC).replace(microsecond=654_321)
    device, picture = device_of(phone.token), CAMERAS[0].photo(70, 50, 11)
    facts = {"time": now.isoformat(), **town.place}
    old = {"time": (now - timedelta(days=5)).isoformat(), **town.place}
    sent = [(picture, facts), (CAMERAS[0].photo(20, 50, 12), old), (b"not a photo", {})]
    receipts = [phone.post(data, **fields) for data, fields in sent]
    assert [phone.outcome(each)["code"] for each in receipts] == ["used", "too-old", "unreadable"]
    assert phone.report("dust", time=facts["time"]).json()["code"] == "counted"
    needles = needles_of(town.store, device) | {"time": b".654321"}
    needles |= {"photo's id": receipts[1].json()["photo"].encode()}
    if town.runner == "embedded":  # on Kafka, only the topics hold these
        needles |= {"id": device.encode(), "outcome": receipts[2].json()["photo"].encode()}
    unseen = dict(needles)

    def all_seen():
        """Some come with the next checkpoint, and by then others may have left the queue."""
        for name in traces(town.files(), unseen):
            del unseen[name]
        return not unseen

    eventually(all_seen)

    last = CAMERAS[0].photo(90, 50, 13)
    assert phone.post(last, **facts).status_code == 202
    blocks.block(town.store, device_code(device))
    assert phone.erase().status_code == 204
    assert phone.score()["photos"] == 0
    needles |= {"picture": picture[2000:2100], "last picture": last[2000:2100]}
    assert traces(town.files(), needles) == {}
    assert phone.report().status_code == 403
    (hashed,) = town.ingest.get("/v1/devices", headers=town.operator).json()["blocked"]
    town.ingest.delete(f"/v1/devices/{hashed}/block", headers=town.operator).raise_for_status()

    assert phone.post(picture, **old).status_code == 410
    assert phone.report(time=old["time"]).json()["code"] == "erased"
    assert traces(town.files(), needles) == {}
    assert phone.report("jam").json()["code"] == "counted"
    assert phone.score()["reports"] == 1
    terms = town.ingest.get("/v1/devices/privacy").json()
    told = (terms["copies_days"], "within 8 days" in terms["privacy"])
    assert told == {"embedded": (0, False), "kafka": (8, True)}[town.runner]


def test_an_upload_that_stalls_through_an_erasure_is_refused(town):
    phone, under_way, erased = Phone(town), threading.Event(), threading.Event()
    form = httpx.Request("POST", "/", files={"photo": b"with no time of its own"})

    def body():
        yield form.read()[:-10]
        under_way.set()
        erased.wait(60)
        yield form.read()[-10:]

    headers = phone.headers | {"Content-Type": form.headers["Content-Type"]}
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(town.ingest.post, "/v1/photos", content=body(), headers=headers)
        assert under_way.wait(60)
        code = phone.score()["device"]
        assert phone.erase().status_code == 204
        erased.set()
    assert upload.result().status_code == 410
    assert traces(town.files(), {"code": code.encode()}) == {}


def test_a_revoked_token_can_erase_and_do_nothing_else(town):
    phone = Phone(town)
    assert phone.report("jam").json()["code"] == "counted"
    needles = {"code": phone.score()["device"].encode()}
    eventually(lambda: traces(town.files(), needles))
    for token in (phone.token[:-1], needles["code"].decode(), device_of(phone.token)):
        phone.headers = {"Authorization": f"Bearer {token}"}
        assert phone.erase().status_code == 401
    phone.headers = {"Authorization": f"Bearer {phone.token[:33]}{'0' * 32}"}  # by an old secret
    assert (phone.report().status_code, phone.erase().status_code) == (401, 204)
    assert traces(town.files(), needles) == {}


def test_the_cookie_is_for_the_servers_own_pages_and_authorises_nothing(town):
    path, tokens = "/v1/devices/cookie/tokens", {"tokens": [Phone(town).token for _ in range(2)]}
    answer = town.ingest.put(path, json=tokens, headers={"Origin": "https://map.example"})
    cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
    assert set(attributes) == {"HttpOnly", "Max-Age=17280000", "SameSite=strict", "Secure"}
    headers = {"Cookie": cookie}
    answer = town.ingest.get(path, headers=headers)
    assert (answer.json(), answer.headers["Cache-Control"]) == (tokens, "no-store")
    assert town.ingest.delete("/v1/devices/me", headers=headers).status_code == 401
    foreign = headers | {"Sec-Fetch-Site": "same-site"}
    assert town.ingest.get(path, headers=foreign).status_code == 403
    assert town.ingest.put(path, json=tokens, headers=foreign).status_code == 403
    assert town.ingest.put(path, json={"tokens": ["a; Path=/"]}).status_code == 422


def test_a_bad_report(town):
    phone = Phone(town)
    assert "'smoke', 'dust'" in phone.report("fog").json()["detail"]
    assert phone.report(lat=-80).json()["code"] == "outside-region"
    assert phone.report(time="2020-01-01T12:00Z").json()["code"] == "too-late"
    assert phone.report("x" * 3000).status_code == 413


def test_one_receipt_covers_reports_and_other_records(town):
    seen = {"time": datetime.now(UTC).isoformat(), **town.place}
    batch = {
        "region": "town",
        "traffic": [seen | {"status": status} for status in ("red", "blue")],
        "reports": [seen | {"device_id": "kiosk", "type": "haze"}],
    }
    outcome = town.ingest.post("/v1/batches", json=batch, headers=town.operator).json()
    assert (outcome["used"], outcome["refused"]) == (2, 1)
    found = town.ingest.get("/v1/devices?device_id=kiosk", headers=town.operator).json()
    assert [each["reports"] for each in found["devices"]] == [1]


def test_until_photos_count_away_from_stations_they_are_wanted_beside_one(town):
    wanted = town.api.get("/v1/wanted", params=town.place | {"within_km": 2}).json()
    assert (wanted["purpose"], wanted["daylight"], len(wanted["cells"])) == ("teach", True, 1)
    assert wanted["cells"][0]["lat"] == pytest.approx(0.089, abs=0.005)
