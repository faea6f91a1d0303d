"""Rules that hold for any reports, tested on seeded random ones with `crowd` alone."""

import math
import shutil
from datetime import timedelta
from random import Random

import pytest

from hazegrid.messages.crowd import CrowdReport, CrowdReports, DeviceRequest, HourOpened
from hazegrid.messages.grid import EventUpdate
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import Event
from hazegrid.pipeline.crowd import grouping
from hazegrid.pipeline.crowd.devices import Device, DevicePosition
from hazegrid.pipeline.crowd.service import Crowd
from hazegrid.storage.events import find_events
from hazegrid.storage.store import FolderStore
from tests.storage.opening import RELEASED, loaded
from tests.support.cities import at, town

SEEDS, CODES = range(8), [f"{number:016x}" for number in range(40)]
PROVINCE = (115, 39, 118, 41)


class Listener:
    """Sends reports to `crowd`, and keeps what a subscriber and `grid` would know."""

    def __init__(self, crowd):
        self.crowd, self.region = crowd, crowd.state.settings
        self.events, self.observed, self.withdrawn = {}, {}, []

    def handle(self, message):
        for output in self.crowd.handle(message):
            if isinstance(output, Event):
                self.events[output.id] = output
                if not output.devices:
                    self.withdrawn.append(self.events.pop(output.id).id)
            for state in output.events if isinstance(output, EventUpdate) else ():
                self.observed[state.hour, state.cell, state.type] = state.confidence
        self.observed = {key: each for key, each in self.observed.items() if each}

    def send(self, reports):
        """Each is a device, a type, a time in hours, and km east and north."""
        cells, name, valid = self.region.cells, self.region.name, []
        for device, kind, hours, east, north in reports:
            lon = cells.west + east / cells.km_per_degree[0]
            lat = cells.south + north / cells.km_per_degree[1]
            where = {"cell": cells.at(lat, lon), "position": self.region.blurred(lat, lon)}
            valid.append(CrowdReport(ref="", device=device, type=kind, time=at(hours), **where))
        self.handle(
            CrowdReports(region=name, reports=valid, receipt=Receipt(region=name, batch=""))
        )
        return self

    def one_by_one(self, reports):
        for report in reports:
            self.send([report])
        return self

    def erase(self, device):
        name = self.region.name
        self.handle(DeviceRequest(region=name, id="", time=at(99), action="erase", device=device))

    def open_hour(self, hour):
        self.handle(HourOpened(region=self.region.name, settings=self.region, hour=hour))

    @property
    def outcome(self):
        return self.events, self.observed, self.crowd.state.reports

    @property
    def sizes(self):
        groups = self.crowd.state.reports.groups.values()
        found = (group for hours in groups for some in hours.values() for group in some)
        return sorted((g.opener.device, g.devices, g.confidence, g.hourly) for g in found)


class StoreWithoutEvents(FolderStore):
    """Writes no events, which would take most of these tests' time."""

    def put(self, key, data, **options):
        if "/events/" not in key:
            super().put(key, data, **options)


@pytest.fixture
def start(tmp_path):
    def start(store=StoreWithoutEvents, **settings):
        crowd, region = Crowd(store(tmp_path)), town(**settings)
        crowd.state.settings, crowd.state.open_hour = region, region.hour_of(at(24))
        long_ago = DevicePosition(at(-24), 0)
        for number, code in enumerate(CODES):  # known already, so no trust depends on the order
            device = Device(reputation=number % 6 - 3, first_hour=0, positions=[long_ago])
            crowd.state.devices.known[code] = device
        return Listener(crowd)

    return start


def scattered(seed, repeats=True):
    """Over 3 km and 12 hours, on the quarter-hour, so that some are simultaneous."""
    random, kinds = Random(seed), ["smoke"] * 4 + ["clear"]
    devices = random.choices(CODES, k=120) if repeats else CODES
    quarters, uniform = 48 if repeats else 20, random.uniform
    return [
        (code, random.choice(kinds), random.randrange(quarters) / 4, uniform(2, 5), uniform(2, 4))
        for code in devices
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_order_batching_and_redelivery_change_nothing(start, seed):
    whole = start().send(reports := scattered(seed))
    assert len(whole.events) > 2
    assert start().one_by_one(Random(seed).sample(2 * reports, 240)).outcome == whole.outcome


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shift_in_space_or_by_hours_changes_no_group(start, seed):
    reports, random = scattered(seed, repeats=False), Random(seed)
    hours, east, north = random.randint(1, 5), random.randint(1, 9) / 5, random.randint(1, 9) / 5
    shifted = [(d, kind, h + hours, e + east, n + north) for d, kind, h, e, n in reports]
    assert start().send(shifted).sizes == start().send(reports).sizes != []


@pytest.mark.parametrize("seed", SEEDS)
def test_no_hour_uses_a_later_report(start, seed):
    reports, stop = scattered(seed), town().hour_of(at(7))
    early = start().send([each for each in reports if each[2] < 7]).observed
    assert {k: v for k, v in start().send(reports).observed.items() if k[0] < stop} == early != {}


@pytest.mark.parametrize("seed", SEEDS)
def test_erasing_devices_leaves_what_the_others_would_have_made(start, seed):
    listener, erased = start().send(reports := scattered(seed)), Random(seed).sample(CODES, 12)
    for device in erased:
        listener.erase(device)
    assert listener.outcome == start().send([r for r in reports if r[0] not in erased]).outcome
    assert listener.withdrawn


@pytest.mark.parametrize("cell_km", [0.05, 0.3, 0.7, 1, 4, 50])
@pytest.mark.parametrize("size", [3, 20])
def test_a_burst_on_any_edge_of_cells_and_hours_makes_one_event_that_stays(start, cell_km, size):
    settings = {"cell_km": cell_km} | ({"bbox": PROVINCE} if cell_km > 1 else {})
    credible = [code for number, code in enumerate(CODES) if number % 6][:size]
    for random in map(Random, SEEDS):
        edge, began = math.ceil(2 / cell_km) * cell_km, random.uniform(0, 3)
        places = ([edge + random.uniform(-0.2, 0.2) for _ in "xy"] for _ in credible)
        burst = [
            (code, "smoke", began + 2.99 * n / (size - 1), *next(places))
            for n, code in enumerate(credible)
        ]
        listener = start(**settings).one_by_one(burst)
        (event,) = listener.events.values()
        assert (event.devices, listener.withdrawn) == (size, [])
        assert {cell for _, cell, _ in listener.observed} == {event.cell}
        assert event.cell == listener.region.cells.block(event.cell, 1)
        assert (event.lat, event.lon) == pytest.approx(listener.region.cells.centre(event.cell))


def test_coarse_blurring_does_not_part_neighbours(start):
    corner = [(CODES[n + 1], "smoke", n / 9, km, km) for n, km in enumerate((1.99, 1.99, 2.01))]
    assert [e.devices for e in start(label_radius_km=50).send(corner).events.values()] == [3]


def lasting_smoke(hours):
    return [(code, "smoke", hour + 0.5, 3, 3) for hour in hours for code in CODES[1:4]]


def test_lasting_smoke_makes_events_end_to_end_and_each_is_stored(start):
    listener = start(FolderStore).one_by_one(lasting_smoke(range(9)))
    events = [*listener.events.values()]
    assert [(e.start, e.end) for e in events] == [(at(h), at(h + 4)) for h in (0, 4, 8)]
    for event in events:
        assert find_events(listener.crowd.store, town(), town().hour_of(event.start)) == [event]


def test_a_late_reports_knock_on_effect_is_limited(start, monkeypatch):
    def starts():
        listener = start().send(lasting_smoke(range(1, 22))).send(lasting_smoke([0]))
        return sorted((e.start - at(0)) // timedelta(hours=1) for e in listener.events.values())

    assert starts() == [0, 4, 8, 12, 16, 20]
    monkeypatch.setattr(grouping, "MAX_KNOCK_ON", 5)
    assert starts()[:2] + starts()[-2:] == [0, 4, 17, 21]


def test_reports_expire_and_an_erasure_near_then_leaves_no_code(start):
    listener = start().send(lasting_smoke([0]))
    listener.open_hour(town().hour_of(at(53)))
    listener.erase(CODES[1])
    assert CODES[1] not in listener.crowd.state.model_dump_json()
    listener.open_hour(town().hour_of(at(55)))
    assert listener.crowd.state.reports == start().crowd.state.reports


def test_the_releases_events_stay_until_their_devices_go(tmp_path):
    store = FolderStore(shutil.copytree(RELEASED / "data", tmp_path / "data"))
    listener = Listener(loaded(store, "crowd"))
    hour, name = listener.crowd.state.open_hour, "2025-01-11T15:00Z/69/smoke"
    listener.erase("ee6eff4cb7c572f2")
    assert (listener.events[name].devices, listener.withdrawn) == (3, [])
    assert [e.id for e in find_events(store, listener.region, hour)] == [name]
    assert (hour, 69, "smoke") in listener.observed
    listener.erase("fd17957e70048269")
    assert name in listener.withdrawn
    assert (listener.observed, listener.crowd.state.reports.groups) == ({}, {})
