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
        yield SimpleNamespace(ingest=ingest, api=api, place=place, store=folder / "store")


class Phone:
    def __init__(self, town):
        self.town, registration = town, town.ingest.post("/v1/devices").json()
        self.headers = {"Authorization": f"Bearer {registration['token']}"}
        assert "deleted" in registration["privacy"]

    def post(self, data, **fields):
        files = {"photo": ("IMG_1.jpg", data)}
        return self.town.ingest.post("/v1/photos", files=files, data=fields, headers=self.headers)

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
    assert estimate()["pm25"] > 1.1 * before["pm25"]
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
