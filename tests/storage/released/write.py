"""Wrote `data/` and `answers.json`, of a simulated city. It runs only on release 0.1.0:

git worktree add ../release 0b456d6
PYTHONPATH=../release/services python tests/storage/released/write.py
"""

import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import httpx

from hazegrid.cli import wiring
from hazegrid.cli.settings import Settings
from hazegrid.cli.website import website
from hazegrid.domain.devices import device_code
from hazegrid.domain.internal.crowd import DeviceRequest
from hazegrid.domain.internal.grid import Mend, Tick, WithdrawReadings
from hazegrid.domain.messages import Topic
from hazegrid.domain.photos import Photo, photo_key
from hazegrid.domain.places import Place
from hazegrid.ingest.courier import Courier
from hazegrid.ingest.feeds.cursor import Cursor
from hazegrid.ingest.news import ServiceFailed
from hazegrid.runtime import blocks
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.operators import new_token
from hazegrid.runtime.photos import forget_photos
from hazegrid.runtime.regions import save_region
from hazegrid.simulator.city import REGION, START, SimulatedCity
from hazegrid.simulator.photos import Camera

HERE = Path(__file__).parent
DATA = HERE / "data"
CITY = SimulatedCity(REGION.model_copy(update={"cell_km": 4.0}), stations=8)
STATIONS = CITY.stations()
SCHOOL, PARK, SQUARE = ({"lat": s["lat"], "lon": s["lon"]} for s in STATIONS[:3])
PLACES = (Place(name="School", above=1, **SCHOOL), Place(name="Park", above=20, **PARK))
DEMO = CITY.region.model_copy(update={"alerts": PLACES})
SENSORS = [
    {"station_id": f"L{n}", "kind": "low-cost", "lat": s["lat"] + 0.001, "lon": s["lon"]}
    for n, s in enumerate(STATIONS[:4])
]
FIRST = DEMO.hour_of(START) + 8
LAST = FIRST + 5 * 24 + 8  # in the afternoon, so that queued photos are taken by daylight
CAMERA = Camera(0)


def at(hour, minutes=0):
    return (DEMO.start_of(hour) + timedelta(minutes=minutes)).isoformat()


def batch(name, **records):
    return json.dumps({"region": "demo", "id": name, **records}).encode()


def records_of(hour):
    readings = CITY.readings(hour)
    readings += [
        each | {"station_id": f"L{each['station_id'][1]}", "pm25": round(1.4 * each["pm25"] + 2, 1)}
        for each in readings
        if each["station_id"] < "S4"
    ]
    return {"readings": readings, "weather": CITY.weather(hour), "traffic": CITY.traffic(hour)[:5]}


def batch_of(hour):
    smoke = {"type": "smoke", "time": at(hour, 10), **SQUARE}
    reporting = range(4) if hour % 24 in (14, 15, 16) else ()
    reports = [smoke | {"device_id": f"phone {n}"} for n in reporting]
    return batch(str(hour), reports=reports, **records_of(hour))


class Shot:
    """From a camera beside the first station."""

    def __init__(self, hour):
        self.hour = hour
        self.photo = Photo(
            type="photo",
            device_id="camera",
            id=str(hour),
            region="demo",
            time=at(hour, 20),
            stored_at="photos/inbox/soon",
            **SCHOOL,
        )

    def read(self):
        return CAMERA.photo(CITY.truth(self.hour, CITY.station_km[:1])[0], 50, self.hour)


@contextmanager
def running(folder, *names):
    """Until those services have handled and checkpointed all that is queued for them."""
    with EmbeddedRunner(folder, [*map(wiring.service_named, names)]) as bus:
        yield Courier(bus, bus.store)
        while any(lag.messages for _ in range(2) for lag in bus.lags()):
            bus.check()
            time.sleep(0.2)


def backfill(courier, hours):
    records = [*map(records_of, hours)]
    tables = {kind: [row for each in records for row in each[kind]] for kind in records[0]}
    courier.send("demo", "past", batch("past", mode="backfill", **tables), None)


def play(courier):
    store = courier.store
    store.put("operator-token", b"only-for-tests")
    store.put("device-secret", b"only-for-tests")
    save_region(store, DEMO)
    with suppress(ServiceFailed):  # `grid` parks a batch that comes before its first tick
        harbour = {"station_id": "harbour", "lat": 29.9, "lon": -30.0}
        courier.send("demo", "early", batch("early", stations=[harbour]), None)
    courier.open(DEMO, DEMO.start_of(FIRST))
    city = batch("city", stations=STATIONS + SENSORS, pois=CITY.pois()[::20])
    courier.send("demo", "city", city, None)
    for hour in range(FIRST, LAST - 4):
        courier.send("demo", str(hour), batch_of(hour), None)
        if 11 <= hour % 24 <= 17:
            list(courier.send_photos("demo", [Shot(hour)]))
        courier.advance(DEMO, DEMO.start_of(hour + 1))
        if hour == LAST - 48:
            forget_photos(store, datetime.now(UTC))
    courier.ask(WithdrawReadings(region="demo", stations=["S5"], start=FIRST + 20, stop=FIRST + 26))
    answer = courier.ask(Mend(region="demo"))
    while not answer.remaining.done:
        answer = courier.ask(Mend(region="demo", retrained=answer.retrained))
    backfill(courier, range(FIRST - 1000, FIRST - 990))

    blocks.block(store, device_code("vandal"))
    cursor = Cursor.load(store, "demo", "openaq")
    cursor.succeeded, cursor.sent = DEMO.start_of(LAST), {"S0": {at(LAST): 12.5}}
    cursor.save(store)
    return new_token(store, "demo", "only for tests")


def queue_an_hour(courier, hour):
    tick = Tick(region="demo", id=str(hour), time=at(hour + 1), settings=DEMO, live=False)
    courier.bus.publish([Envelope(Topic.INGEST, "demo", batch_of(hour))])
    courier.post_photo((shot := Shot(hour)).photo, shot.read())
    time.sleep(2)  # so that the batch is ahead of the tick
    courier.bus.publish([Envelope.of(tick)])


def leave_messages_queued():
    """One service after another stops, from the last to the first, while hours go on arriving."""
    services = ["features", "crowd", "grid", "learner", "fuser"]
    for hour in range(LAST - 4, LAST + 1):
        with running(DATA, *services) as courier:
            queue_an_hour(courier, hour)
            while "fuser" in services and not is_queued(Topic.REBUILD):
                courier.bus.publish([Envelope.of(Mend(region="demo"))])
                time.sleep(0.5)
            if services[-1] == "grid":  # its checkpoint then holds a repair and a backfill
                backfill(courier, range(FIRST - 900, FIRST - 840))
                courier.bus.publish([Envelope.of(Mend(region="demo"))])
                backfill(courier, range(FIRST - 840, FIRST - 835))
        services.pop()
    with running(DATA) as courier:
        erase = {"action": "erase", "device": device_code("phone 3")}
        request = DeviceRequest(region="demo", id="erase", time=at(LAST), **erase)
        courier.bus.publish([Envelope.of(request)])
        courier.bus.publish([Envelope(Topic.INGEST, "demo", batch_of(LAST + 1))])
        shot = Shot(LAST - 3)
        courier.post_photo(shot.photo.model_copy(update={"id": "late"}), shot.read())
    with closing(sqlite3.connect(DATA / "queue.sqlite")) as queue:
        queue.execute("VACUUM")
    for lock in DATA.rglob("*.lock"):
        lock.unlink()


def is_queued(topic):
    with closing(sqlite3.connect(DATA / "queue.sqlite")) as queue:
        return queue.execute("SELECT 1 FROM messages WHERE topic = ?", [topic]).fetchone()


def answers(with_queue, questions):
    """Of a copy: as it was checkpointed, or once its queued messages have been handled."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(DATA, Path(temporary, "data"))
        if not with_queue:
            (folder / "queue.sqlite").unlink()
        with running(folder, *wiring.SERVICES):
            pass
        with wiring.embedded(folder) as (bus, store):
            gate = wiring.ingest_gate(settings := Settings(port=0), bus, store)
            gate.courier.admit(DEMO)
            gate.courier.live.set()
            ingest = wiring.ingest_router(settings, gate)
            with (
                website(settings, bus, store, ingest, live=False) as url,
                httpx.Client(base_url=url, trust_env=False) as client,
            ):
                client.headers["Authorization"] = "Bearer only-for-tests"
                return {each: client.get(each).raise_for_status().json() for each in questions}


def question(route, **parameters):
    return f"/v1/{route}?{urlencode(parameters)}"


def main():
    shutil.rmtree(DATA, ignore_errors=True)
    with running(DATA, *wiring.SERVICES) as courier:
        token = play(courier)
    leave_messages_queued()
    period = {"start": at(FIRST), "end": at(LAST + 3)}
    stations = ("S0", "S5", "L1")
    of_records = [
        *(
            question("past/demo/readings", station=each, start=at(start))
            for each in stations
            for start in (FIRST - 1000, LAST - 30)
        ),
        question("devices"),
        question("events", **period),
    ]
    of_maps = [
        *(question("history", **place, **period) for place in (SCHOOL, {"lat": 30, "lon": -30})),
        *(question("grid", time=at(hour)) for hour in (FIRST + 60, LAST - 5)),
        question("estimate", **PARK),
        question("alerts", **period),
        *map(question, ("stations", "trust")),
    ]
    recorded = {
        "token": token,
        "open_hour": LAST + 1,
        "queued_photos": [photo_key("camera", str(each)) for each in (LAST - 1, LAST, "late")],
        "as_checkpointed": answers(False, of_records + of_maps),
        "after_the_queue": answers(True, of_records),
    }
    (HERE / "answers.json").write_text(json.dumps(recorded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
