"""A phone's whole way, over HTTP, on both runners."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from tests.support.kafka import fleet
from tests.support.photos import CAMERAS
from tests.support.processes import HAZEGRID, eventually, free_ports, running, wait_until_ready
from tests.support.sunlit import write_sunlit_city


@pytest.fixture(scope="module", params=["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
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
        else:
            brokers, cities = request.getfixturevalue("brokers"), str(folder / "city")
            services = stack.enter_context(
                fleet(brokers, "phones.", folder, HAZEGRID_CITIES=cities)
            )
            services.start("ingest")
            urls = services.urls
        ingest, api = (
            stack.enter_context(httpx.Client(base_url=urls[name], timeout=30, trust_env=False))
            for name in ("ingest", "api")
        )
        store = folder / "store"
        operator = {"Authorization": f"Bearer {(store / 'operator-token').read_text()}"}
        yield SimpleNamespace(ingest=ingest, api=api, place=place, store=store, operator=operator)


class Phone:
    def __init__(self, town):
        self.town, registration = town, town.ingest.post("/v1/devices").json()
        self.headers = {"Authorization": f"Bearer {registration['token']}"}
        assert "deleted" in registration["privacy"]

    def post(self, data, **fields):
        files = {"photo": ("IMG_1.jpg", data)}
        return self.town.ingest.post("/v1/photos", files=files, data=fields, headers=self.headers)

    def report(self, kind="smoke", **fields):
        report = {"type": kind, **self.town.place, **fields}
        return self.town.ingest.post("/v1/reports", json=report, headers=self.headers)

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
    assert estimate()["pm25"] > before["pm25"]  # a little, as the phone is new
    assert (
        len(town.api.get("/v1/grid").json()["cells"]) > 48 * 48
    )  # the other tiles are still there

    assert phone.post(photo, **now).json() == receipt.json()
    assert phone.outcome(receipt) == outcome
    assert list((town.store / "photos/inbox").iterdir()) == []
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
    town.ingest.delete(block, headers=town.operator)
    assert phones[0].report("jam").json()["code"] == "counted"

    phone = phones[1]
    phone.outcome(receipt := phone.post(CAMERAS[0].photo(40, 50, 7), time=now, **town.place))
    assert (phone.score()["photos"], phone.score()["reports"]) == (1, 1)
    assert town.ingest.delete("/v1/devices/me", headers=phone.headers).status_code == 204
    assert (phone.score()["photos"], phone.score()["reports"], agreeing()) == (0, 0, [])
    assert town.api.get(receipt.json()["outcome"], headers=phone.headers).status_code == 404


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
