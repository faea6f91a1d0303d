"""The live loop that `serve` and `run ingest` share: load the cities, tick, and keep house."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from hazegrid import metrics
from hazegrid.pipeline.ingest.http.backlog import LOOK_SECONDS
from hazegrid.pipeline.ingest.http.gate import Gate
from hazegrid.pipeline.ingest.live.cities import Cities
from hazegrid.pipeline.ingest.live.city import TICK_SECONDS
from hazegrid.pipeline.ingest.live.housekeeping import SWEEP_SECONDS, sweep
from hazegrid.pipeline.ingest.live.loading import Loader
from hazegrid.pipeline.ingest.live.retiring import expire_retired
from hazegrid.pipeline.ingest.mender import mending
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Bus
from hazegrid.runtime.clock import ClockCheck
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.periodic import every
from hazegrid.runtime.settings import Settings

WATCH_SECONDS = 5


def keep_time(
    settings: Settings, gate: Gate, places: Sequence[Path], replica: str, alone: bool = False
) -> NoReturn:
    """A replica with a wrong clock leaves the work to the others. One `alone` cannot tell."""
    courier = gate.courier
    check = ClockCheck(courier.store)

    def clock_is_right() -> bool:
        return alone or check.is_right()

    leases = Leases(courier.store, replica, clock_is_right)

    def tick() -> None:
        if clock_is_right():
            courier.tick_live(*courier.regions.values())

    def count_parked() -> None:
        metrics.PARKED_NOW.set(parking.count_parked(courier.store))

    def tidy() -> None:
        if clock_is_right():
            sweep(courier.store, [*courier.regions.values()], settings.history_days)
            expire_retired(courier.bus, courier.store)

    with (
        closing(Cities(places, gate, Loader(settings, courier, leases))) as cities,
        every(TICK_SECONDS, "ticking", tick),
        every(LOOK_SECONDS, "measuring lag", gate.backlog.look),
        every(LOOK_SECONDS, "looking for stopped regions", gate.look_for_damage),
        mending(courier, leases),
        every(TICK_SECONDS, "counting parked messages", count_parked),
    ):
        while not clock_is_right():
            _wait(courier.bus, WATCH_SECONDS)
        cities.start()
        with every(SWEEP_SECONDS, "sweeping", tidy):
            while True:
                if clock_is_right():
                    courier.live.set()
                    cities.look()
                else:
                    courier.live.clear()
                _wait(courier.bus, WATCH_SECONDS)


def idle(bus: Bus) -> NoReturn:
    """Wait for Ctrl-C, or for a service to fail."""
    while True:
        _wait(bus, 1)


def _wait(bus: Bus, seconds: int) -> None:
    for _ in range(seconds):
        bus.check()
        time.sleep(1)
