"""The commands that run services: `hazegrid demo`, `serve` and `run`."""

import gc
import logging
import os
import secrets
import time
from contextlib import ExitStack, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hazegrid.cli.options import USUAL_DATA, OptionalData, Port, load_settings
from hazegrid.runtime.console import echo, run_with_progress
from hazegrid.runtime.memory import GC_THRESHOLD, free_lazily, map_large_buffers, use_one_heap

DEMO_PARTICIPANTS = 32
DEMO_WARM_UP_HOURS = 72
DEMO_SECONDS_PER_HOUR = 1.5
DEMO_HOURS = 100 * 365 * 24
# The simulated air passes this threshold on most days but not on all, so the alert comes and goes.
DEMO_ALERT = {"name": "Central School", "lat": 30.0, "lon": -30.0, "above": 90, "chance": 0.5}

ServiceName = StrEnum(
    "ServiceName", "ingest features crowd grid learner rebuild fuser forecast api notify"
)


def demo(port: Port = None, data: OptionalData = None) -> None:
    """Show a simulated city, live in the browser."""
    from hazegrid.cli import wiring
    from hazegrid.cli.website import website
    from hazegrid.domain.places import Place
    from hazegrid.pipeline.ingest.client import PipelineClient
    from hazegrid.pipeline.ingest.replay import Replay
    from hazegrid.tools.simulator.batches import SimulatedReplay
    from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
    from hazegrid.tools.simulator.phones import Phones

    settings = load_settings(port)
    region = REGION.model_copy(update={"alerts": (Place.model_validate(DEMO_ALERT),)})
    city = SimulatedCity(region, participants=DEMO_PARTICIPANTS)
    phones = Phones(city, seed=0)
    first = city.region.hour_of(START)
    with wiring.embedded(data) as (bus, store), website(settings, bus, store, live=False) as url:
        echo(f"A simulated city is at {url}. Ctrl-C stops it.")
        player = Replay(
            PipelineClient(bus, store), SimulatedReplay(city, phones), None, phones.photos
        )
        warm_up = range(first, first + DEMO_WARM_UP_HOURS)
        run_with_progress("Training on its first days", warm_up, player.play(warm_up))
        shown = time.monotonic()
        for _ in player.play(range(first, first + DEMO_HOURS)):
            # Sleep only for what is left of the hour's time, so hours with photos take no longer.
            time.sleep(max(shown + DEMO_SECONDS_PER_HOUR - time.monotonic(), 0))
            shown = time.monotonic()


def serve(
    cities: Annotated[
        list[Path], Argument(metavar="CITY...", help="City folders, or folders of them.")
    ],
    port: Port = None,
    data: Annotated[
        Path, Option(file_okay=False, help="Where state and history are kept.")
    ] = USUAL_DATA,
) -> None:
    """Serve live maps, with all the services in one process."""
    from hazegrid.cli import wiring
    from hazegrid.cli.website import website
    from hazegrid.http.operators import OPERATOR_TOKEN
    from hazegrid.pipeline.features.network import NETWORK
    from hazegrid.pipeline.ingest.live.cities import check_city_paths
    from hazegrid.pipeline.ingest.live.loop import run_live
    from hazegrid.pipeline.notify.channels import channels_of
    from hazegrid.pipeline.notify.senders import sending

    settings = load_settings(port)
    check_city_paths(cities)  # first, so that a mistyped path leaves no data folder behind
    channels_of(settings)  # nor a mistyped address
    with (
        NETWORK.installing(settings.photo_network),
        wiring.embedded(data, settings.stall_seconds, retry=True) as (bus, store),
        sending(settings, bus, store),
    ):
        gate = wiring.ingest_gate(settings, bus, store)
        ingest = wiring.ingest_router(settings, gate)
        with website(settings, bus, store, ingest, live=True, ready=gate.is_ready) as url:
            echo(f"The map is at {url}")
            if not settings.token:
                echo(f"Post batches to {url}/v1/batches, with the token in {data / OPERATOR_TOKEN}")
            gc.freeze()  # as in a worker
            gc.set_threshold(GC_THRESHOLD)
            run_live(settings, gate, cities, replica="serve", alone=True)


def run(service: ServiceName, port: Port = None) -> None:
    """Run one service on Kafka, configured by HAZEGRID_* variables."""
    use_one_heap()
    # Huge pages would fill the gaps that freed arrays leave. NumPy reads this as it loads.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    if service.value == "ingest":
        _run_ingest(port)
    else:
        _run_worker(service.value, port)


def _run_worker(name: str, port: int | None) -> None:
    from hazegrid.cli import wiring
    from hazegrid.cli.website import website
    from hazegrid.http.server import serving, web_app
    from hazegrid.runtime.host import Host
    from hazegrid.runtime.kafka.worker import Worker

    settings = load_settings(port, name)
    with wiring.on_kafka(settings) as (bus, store), ExitStack() as stack:
        host = Host(wiring.service_named(name), store, count_crashes=True)
        worker = Worker(host, bus, settings.session_seconds, settings.stall_seconds)
        if name == "features":
            from hazegrid.pipeline.features.network import NETWORK

            stack.enter_context(NETWORK.installing(settings.photo_network))
        if name == "notify":
            from hazegrid.pipeline.notify.senders import sending

            stack.enter_context(sending(settings, bus, store, worker.owns))
        if name == "api":
            map_large_buffers()
            server = website(settings, bus, store, live=True, ready=lambda: worker.ready)
        else:
            free_lazily()
            app = web_app([], bus.check_progress, lambda: worker.ready)
            server = serving(app, settings.host, settings.port, settings.proxies)
        with server as url:
            echo(f"{name} is at {url}")
            gc.freeze()  # or full garbage collections scan the libraries, and delay maps
            worker.run()
    logging.shutdown()
    os._exit(0)  # a normal exit would log Faust's pending tasks as errors


def _run_ingest(port: int | None) -> None:
    from hazegrid.cli import wiring
    from hazegrid.cli.website import guarded
    from hazegrid.http.server import serving, web_app
    from hazegrid.pipeline.ingest.live.loop import run_live

    settings = load_settings(port, "ingest")
    settings.require("brokers", "store", "cities")
    with suppress(KeyboardInterrupt), wiring.on_kafka(settings) as (bus, store):
        gate = wiring.ingest_gate(settings, bus, store)
        app = web_app([wiring.ingest_router(settings, gate)], bus.check, gate.is_ready)
        with serving(guarded(app), settings.host, settings.port, settings.proxies) as url:
            echo(f"ingest is at {url}")
            gc.freeze()  # as in a worker
            run_live(settings, gate, settings.city_folders, replica=secrets.token_hex(8))
