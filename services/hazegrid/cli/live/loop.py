"""The live loop that `serve` and `run ingest` share: load the cities, tick, and keep house."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from hazegrid.cli.live.cities import Cities
from hazegrid.cli.live.housekeeping import SWEEP_SECONDS, sweep
from hazegrid.cli.live.loading import Loader
from hazegrid.cli.settings import Settings
from hazegrid.ingest.http.backlog import LOOK_SECONDS
from hazegrid.ingest.http.gate import Gate
from hazegrid.ingest.live import TICK_SECONDS
from hazegrid.ingest.mender import mending
from hazegrid.runtime import metrics, parking
from hazegrid.runtime.bus import Bus
from hazegrid.runtime.chores import every
from hazegrid.runtime.lease import Leases

WATCH_SECONDS = 5


def keep_time(settings: Settings, gate: Gate, places: Sequence[Path], replica: str) -> NoReturn:
    courier = gate.courier

    def count_parked() -> None:
        metrics.PARKED_NOW.set(parking.count_parked(courier.store))

    def tidy() -> None:
        sweep(courier.store, [*courier.regions.values()], settings.history_days)

    with (
        closing(Cities(places, gate, Loader(settings, courier, replica))) as cities,
        every(TICK_SECONDS, "ticking", lambda: courier.tick_live(*courier.regions.values())),
        every(LOOK_SECONDS, "measuring lag", gate.backlog.look),
        mending(courier, Leases(courier.store, replica)),
        every(TICK_SECONDS, "counting parked messages", count_parked),
    ):
        cities.start()
        with every(SWEEP_SECONDS, "sweeping", tidy):
            while True:
                cities.look()
                _wait(courier.bus, WATCH_SECONDS)


def idle(bus: Bus) -> NoReturn:
    """Wait for Ctrl-C, or for a service to fail."""
    while True:
        _wait(bus, 1)


def _wait(bus: Bus, seconds: int) -> None:
    for _ in range(seconds):
        bus.check()
        time.sleep(1)
