"""`hazegrid serve` and `hazegrid demo`."""

import time
from collections.abc import Sequence
from pathlib import Path

from hazegrid.cli import wiring
from hazegrid.cli.website import website
from hazegrid.http.operators import OPERATOR_TOKEN
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.live.cities import check_places
from hazegrid.pipeline.ingest.live.loop import keep_time
from hazegrid.pipeline.ingest.replay import Replay
from hazegrid.runtime.console import run_with_progress, say
from hazegrid.runtime.settings import Settings
from hazegrid.tools.simulator.batches import Recording
from hazegrid.tools.simulator.city import START, SimulatedCity
from hazegrid.tools.simulator.phones import Phones

DEMO_PARTICIPANTS = 32
DEMO_WARM_UP_HOURS = 72
DEMO_SECONDS_AN_HOUR = 1.5
DEMO_HOURS = 100 * 365 * 24


def serve(settings: Settings, folders: Sequence[Path], data: Path) -> None:
    check_places(folders)  # a mistyped path should leave no data folder behind
    with wiring.embedded(data, settings.stall_seconds, retry=True) as (bus, store):
        gate = wiring.ingest_gate(settings, bus, store)
        ingest = wiring.ingest_router(settings, gate)
        with website(settings, bus, store, ingest, live=True, ready=gate.is_ready) as url:
            say(f"The map is at {url}")
            if not settings.token:
                say(f"Post batches to {url}/v1/batches, with the token in {data / OPERATOR_TOKEN}")
            keep_time(settings, gate, folders, replica="serve", alone=True)


def demo(settings: Settings, data: Path | None) -> None:
    city = SimulatedCity(participants=DEMO_PARTICIPANTS)
    phones = Phones(city, seed=0)
    first = city.region.hour_of(START)
    with (
        wiring.embedded(data) as (bus, store),
        website(settings, bus, store, live=False) as url,
    ):
        say(f"A simulated city is at {url}. Ctrl-C stops it.")
        player = Replay(PipelineClient(bus, store), Recording(city, phones), None, phones.photos)
        warm_up = range(first, first + DEMO_WARM_UP_HOURS)
        run_with_progress("Training on its first days", warm_up, player.play(warm_up))
        shown = time.monotonic()
        for _ in player.play(range(first, first + DEMO_HOURS)):
            # Daylight's photos take a part of their hour, rather than add to it.
            time.sleep(max(shown + DEMO_SECONDS_AN_HOUR - time.monotonic(), 0))
            shown = time.monotonic()
