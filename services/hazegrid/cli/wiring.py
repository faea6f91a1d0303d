"""Wires the services to a runner, embedded or on Kafka, and builds `ingest`'s routes.

The web libraries are slow to import and a replay needs none, so they are imported late.
"""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hazegrid.runtime.bus import Bus
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.embedded.scratch import ScratchRunner
from hazegrid.runtime.service import Service
from hazegrid.runtime.settings import Settings
from hazegrid.storage.secrets import stored_secret
from hazegrid.storage.store import FolderStore, Store, check_conditional_writes, open_store

if TYPE_CHECKING:
    from fastapi import APIRouter

    from hazegrid.pipeline.ingest.http.gate import Gate
    from hazegrid.runtime.kafka.bus import KafkaBus

# Each service's module and class, as names, so that a Kafka worker imports only its own libraries.
SERVICES = {
    "features": ("hazegrid.pipeline.features.service", "Features"),
    "crowd": ("hazegrid.pipeline.crowd.service", "Crowd"),
    "grid": ("hazegrid.pipeline.grid.service", "Grid"),
    "learner": ("hazegrid.pipeline.learner.service", "LearnerService"),
    "rebuild": ("hazegrid.pipeline.rebuild.service", "Rebuild"),
    "fuser": ("hazegrid.pipeline.fuser.service", "Fuser"),
    "forecast": ("hazegrid.pipeline.forecast.service", "Forecaster"),
    "api": ("hazegrid.pipeline.api.service", "HistoryWriter"),
    "notify": ("hazegrid.pipeline.notify.service", "Notifier"),
}


def service_named(name: str) -> type[Service[Any]]:
    """Imports and returns the class of one service."""
    module, kind = SERVICES[name]
    service: type[Service[Any]] = getattr(import_module(module), kind)
    return service


@contextmanager
def embedded(
    data: Path | None, stall_seconds: float = math.inf, retry: bool = False
) -> Iterator[tuple[Bus, Store]]:
    """Runs all the services in this process, and yields their bus and store.

    With no `data` folder, it uses a temporary one, which is deleted at the end. With `retry`, a
    service tries again after an `OSError`. The bus's `check_progress` raises if a service has work
    and finishes none of it for `stall_seconds`.
    """
    with ExitStack() as stack:
        folder = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hazegrid-")))
        services = [*map(service_named, SERVICES)]
        runner = stack.enter_context(EmbeddedRunner(folder, services, stall_seconds, retry))
        yield runner, runner.store


@contextmanager
def scratch() -> Iterator[tuple[Bus, Store]]:
    """Runs all the services for one replay, and yields their bus and a temporary store."""
    with tempfile.TemporaryDirectory(prefix="hazegrid-") as folder:
        store = FolderStore(Path(folder), durable=False)
        with ScratchRunner(store, service_named) as runner:
            yield runner, store


@contextmanager
def on_kafka(settings: Settings) -> Iterator[tuple["KafkaBus", Store]]:
    """Connects to Kafka and the store, and yields both. It runs no service."""
    from hazegrid.cli.cluster import cluster_of
    from hazegrid.runtime.kafka.bus import KafkaBus

    settings.require("brokers", "store")
    with KafkaBus(cluster_of(settings)) as bus:
        check_conditional_writes(store := open_store(settings.store))
        yield bus, store


def ingest_gate(settings: Settings, bus: Bus, store: Store) -> "Gate":
    from hazegrid.http.tokens import DEVICE_SECRET
    from hazegrid.pipeline.ingest.client import PipelineClient
    from hazegrid.pipeline.ingest.http.backlog import Backlog
    from hazegrid.pipeline.ingest.http.gate import Gate
    from hazegrid.pipeline.ingest.http.rates import RateLimiter

    rates = RateLimiter(bus, stored_secret(store, DEVICE_SECRET))
    return Gate(PipelineClient(bus, store), rates, Backlog(bus, settings.most_lag_seconds))


def ingest_router(settings: Settings, gate: "Gate") -> "APIRouter":
    """Builds all of `ingest`'s routes. With no HAZEGRID_TOKEN, it uses a token from the store."""
    from fastapi import APIRouter

    from hazegrid.http.operators import OPERATOR_TOKEN, OperatorAuth
    from hazegrid.pipeline.ingest.http.batches import batch_routes
    from hazegrid.pipeline.ingest.http.devices import device_routes
    from hazegrid.pipeline.ingest.http.phones import phone_routes
    from hazegrid.pipeline.ingest.http.subscriptions import subscription_routes

    router, store = APIRouter(), gate.pipeline_client.store
    given = settings.token.get_secret_value() if settings.token else None
    operators = OperatorAuth(store, given or stored_secret(store, OPERATOR_TOKEN))
    router.include_router(batch_routes(gate, operators))
    router.include_router(phone_routes(gate))
    router.include_router(device_routes(gate, operators))
    router.include_router(subscription_routes(gate, settings))
    return router
