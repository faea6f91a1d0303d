"""Puts services, runners and routes together."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter

from hazegrid.cli.settings import Settings
from hazegrid.ingest.courier import Courier
from hazegrid.ingest.http.backlog import Backlog
from hazegrid.ingest.http.batches import batch_routes
from hazegrid.ingest.http.devices import device_routes
from hazegrid.ingest.http.gate import Gate
from hazegrid.ingest.http.phones import phone_routes
from hazegrid.ingest.http.rates import Rates
from hazegrid.runtime.bus import Bus
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.operators import OPERATOR_TOKEN, Operators
from hazegrid.runtime.service import Service
from hazegrid.runtime.store import Store, check_conditional_writes, open_store
from hazegrid.runtime.tokens import DEVICE_SECRET, stored_secret

if TYPE_CHECKING:
    from hazegrid.runtime.kafka.bus import KafkaBus

# By name, so that a process on Kafka imports only its own service's libraries.
SERVICES = {
    "features": ("hazegrid.features.service", "Features"),
    "crowd": ("hazegrid.crowd.service", "Crowd"),
    "grid": ("hazegrid.grid.service", "Grid"),
    "learner": ("hazegrid.learner.service", "Learner"),
    "rebuild": ("hazegrid.rebuild.service", "Rebuild"),
    "fuser": ("hazegrid.fuser.service", "Fuser"),
    "api": ("hazegrid.api.archive", "Archive"),
}


def service_named(name: str) -> type[Service[Any]]:
    module, kind = SERVICES[name]
    service: type[Service[Any]] = getattr(import_module(module), kind)
    return service


@contextmanager
def embedded(
    data: Path | None, stall_seconds: float = math.inf, retry: bool = False
) -> Iterator[tuple[Bus, Store]]:
    """With no folder given, nothing is kept."""
    with ExitStack() as stack:
        folder = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hazegrid-")))
        services = [*map(service_named, SERVICES)]
        runner = stack.enter_context(EmbeddedRunner(folder, services, stall_seconds, retry))
        yield runner, runner.store


@contextmanager
def on_kafka(settings: Settings) -> Iterator[tuple["KafkaBus", Store]]:
    from hazegrid.cli.cluster import cluster_of
    from hazegrid.runtime.kafka.bus import KafkaBus

    settings.require("brokers", "store")
    with KafkaBus(cluster_of(settings)) as bus:
        check_conditional_writes(store := open_store(settings.store))
        yield bus, store


def ingest_gate(settings: Settings, bus: Bus, store: Store) -> Gate:
    rates = Rates(bus, stored_secret(store, DEVICE_SECRET))
    return Gate(Courier(bus, store), rates, Backlog(bus, settings.most_lag_seconds))


def ingest_router(settings: Settings, gate: Gate) -> APIRouter:
    router, store = APIRouter(), gate.courier.store
    given = settings.token.get_secret_value() if settings.token else None
    operators = Operators(store, given or stored_secret(store, OPERATOR_TOKEN))
    router.include_router(batch_routes(gate, operators))
    router.include_router(phone_routes(gate))
    router.include_router(device_routes(gate, operators))
    return router
