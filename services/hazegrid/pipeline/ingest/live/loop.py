"""The main loop of `serve` and `run ingest`, with the periodic tasks that run beside it."""

import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from hazegrid import metrics
from hazegrid.pipeline.ingest.http.backlog import MEASURE_SECONDS
from hazegrid.pipeline.ingest.http.gate import Gate
from hazegrid.pipeline.ingest.live.cities import LiveCities
from hazegrid.pipeline.ingest.live.city import TICK_SECONDS
from hazegrid.pipeline.ingest.live.housekeeping import SWEEP_SECONDS, sweep
from hazegrid.pipeline.ingest.live.loading import CityLoader
from hazegrid.pipeline.ingest.live.retiring import expire_retired
from hazegrid.pipeline.ingest.repairs import running_repairs
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Bus
from hazegrid.runtime.clock import ClockCheck
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.periodic import every
from hazegrid.runtime.settings import Settings

SCAN_SECONDS = 5


def run_live(
    settings: Settings, gate: Gate, paths: Sequence[Path], replica: str, alone: bool = False
) -> NoReturn:
    """Loads the cities in `paths`, and keeps them live until the process is interrupted.

    Background threads send ticks, measure lag, run repairs and delete expired data. A replica whose
    clock disagrees with the store's leaves the work to the others. A process that runs `alone`
    trusts its own clock.
    """
    client = gate.pipeline_client
    check = ClockCheck(client.store)

    def clock_is_right() -> bool:
        return alone or check.is_right()

    leases = Leases(client.store, replica, clock_is_right)

    def tick() -> None:
        if clock_is_right():
            client.tick_live(*client.regions.values())

    def count_parked() -> None:
        metrics.PARKED_NOW.set(parking.count_parked(client.store))

    def delete_expired() -> None:
        if clock_is_right():
            sweep(client.store, [*client.regions.values()], settings.history_days)
            expire_retired(client.bus, client.store)

    with (
        closing(LiveCities(paths, gate, CityLoader(settings, client, leases))) as cities,
        every(TICK_SECONDS, "ticking", tick),
        every(MEASURE_SECONDS, "measuring lag", gate.backlog.measure),
        every(MEASURE_SECONDS, "looking for stopped regions", gate.refresh_stopped),
        running_repairs(client, leases),
        every(TICK_SECONDS, "counting parked messages", count_parked),
    ):
        while not clock_is_right():
            idle(client.bus, SCAN_SECONDS)
        cities.start()
        with every(SWEEP_SECONDS, "sweeping", delete_expired):
            while True:
                if clock_is_right():
                    client.live.set()
                    cities.scan()
                    for _ in range(SCAN_SECONDS):
                        idle(client.bus, 1)
                        cities.scan_settings()
                else:
                    client.live.clear()
                    idle(client.bus, SCAN_SECONDS)


def idle(bus: Bus, seconds: int = sys.maxsize) -> None:
    """Sleeps, by default until Ctrl-C is pressed, but raises as soon as a service fails."""
    for _ in range(seconds):
        bus.check()
        time.sleep(1)
