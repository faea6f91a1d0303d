"""`hazegrid run`: one service, on Kafka."""

import gc
import logging
import os
import secrets
from contextlib import suppress

from hazegrid.cli import wiring
from hazegrid.cli.website import guarded, website
from hazegrid.http.server import serving, web_app
from hazegrid.runtime.console import say
from hazegrid.runtime.host import Host
from hazegrid.runtime.settings import Settings


def run(settings: Settings, name: str) -> None:
    if name == "ingest":
        _run_ingest(settings)
        return
    from hazegrid.runtime.kafka.worker import Worker

    with wiring.on_kafka(settings) as (bus, store):
        host = Host(wiring.service_named(name), store, wary=True)
        worker = Worker(host, bus, settings.session_seconds, settings.stall_seconds)
        if name == "api":
            server = website(settings, bus, store, live=True, ready=lambda: worker.ready)
        else:
            app = web_app([], bus.check_progress, lambda: worker.ready)
            server = serving(app, settings.host, settings.port, settings.proxies)
        with server as url:
            say(f"{name} is at {url}")
            gc.freeze()  # or each full collection would walk the libraries, and delay a map
            worker.run()
    logging.shutdown()
    os._exit(0)  # see `Worker.run`


def _run_ingest(settings: Settings) -> None:
    from hazegrid.pipeline.ingest.live.loop import keep_time

    settings.require("brokers", "store", "cities")
    with suppress(KeyboardInterrupt), wiring.on_kafka(settings) as (bus, store):
        gate = wiring.ingest_gate(settings, bus, store)
        app = web_app([wiring.ingest_router(settings, gate)], bus.check, gate.is_ready)
        with serving(guarded(app), settings.host, settings.port, settings.proxies) as url:
            say(f"ingest is at {url}")
            keep_time(settings, gate, settings.city_folders, replica=secrets.token_hex(8))
