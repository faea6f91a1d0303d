"""Publishes batches and ticks, and waits to hear what became of them."""

import secrets
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from typing import Any

from hazegrid.domain.faults import UserError
from hazegrid.domain.internal import CaughtUp, Parked, Receipt, Tick, decode_progress
from hazegrid.domain.messages import Topic
from hazegrid.domain.region import Region
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.runtime.regions import find_region, save_region
from hazegrid.runtime.store import Store

Awaited = tuple[str, str, str]  # a message's type, region and id


class Courier:
    """Safe to share between threads."""

    def __init__(self, bus: Bus, store: Store) -> None:
        self.bus, self.store = bus, store
        self.live = threading.Event()  # set once every region's clock is the wall's
        self._lock = threading.Lock()
        self._waiting: dict[Future[Any], Awaited] = {}
        self._tick_ids = (f"{run}/{n}" for run in [secrets.token_hex(8)] for n in count())
        bus.follow(Topic.PROGRESS, self._on_progress)
        bus.follow(Topic.PARKED, self._on_parked)

    def open(self, region: Region, time: datetime, cells: list[int] | None = None) -> CaughtUp:
        """Make a region known, starting no earlier than `time`."""
        self._check_unchanged(region)
        caught_up = self.advance(region, time, cells)
        # Only now does `features` accept its batches, so the grid has a clock for the first one.
        save_region(self.store, region)
        return caught_up

    def _check_unchanged(self, region: Region) -> None:
        stored = find_region(self.store, region.name) or region
        for setting in ("bbox", "cell_km", "first_hour", "simulated"):
            if (before := getattr(stored, setting)) != getattr(region, setting):
                raise UserError(
                    f"the stored map of {region.name} has {setting} {before}, which cannot change; "
                    "give the city another name, or use another data folder"
                )

    def send(self, region: str, batch_id: str, batch: bytes, patience: float | None) -> Receipt:
        """Raises `TimeoutError` if the batch is durable, but has no receipt in time."""
        with self._awaiting(("receipt", region, batch_id)) as answer:
            try:
                self.bus.publish([Envelope(Topic.INGEST, region, batch)])
            except TimeoutError as error:
                raise OSError("publishing timed out") from error
            receipt: Receipt = answer.result(patience) if patience else self._wait(answer)
            return receipt

    def advance(self, region: Region, time: datetime, cells: list[int] | None = None) -> CaughtUp:
        """Tick, and wait for its estimates and any rebuild."""
        tick = self._tick(region, time, live=False, cells=cells)
        with self._awaiting(("caught-up", region.name, tick.id)) as answer:
            self.bus.publish([Envelope.of(tick)])
            caught_up: CaughtUp = self._wait(answer)
            return caught_up

    def tick_live(self, region: Region) -> None:
        self.bus.publish([Envelope.of(self._tick(region, datetime.now(UTC), True, cells=None))])

    def _tick(self, region: Region, time: datetime, live: bool, cells: list[int] | None) -> Tick:
        with self._lock:
            tick = next(self._tick_ids)
        return Tick(region=region.name, id=tick, time=time, settings=region, live=live, cells=cells)

    @contextmanager
    def _awaiting(self, awaited: Awaited) -> Iterator[Future[Any]]:
        answer: Future[Any] = Future()
        with self._lock:
            self._waiting[answer] = awaited
        try:
            yield answer
        finally:
            with self._lock:
                self._waiting.pop(answer, None)

    def _wait(self, answer: Future[Any]) -> Any:
        while True:
            try:
                return answer.result(0.2)
            except TimeoutError:
                self.bus.check()

    def _on_progress(self, envelope: Envelope) -> None:
        message = decode_progress(envelope.value)
        about = message.batch if isinstance(message, Receipt) else message.tick
        with self._lock:
            for answer, awaited in list(self._waiting.items()):
                if awaited == (message.type, message.region, about):
                    del self._waiting[answer]
                    answer.set_result(message)

    def _on_parked(self, envelope: Envelope) -> None:
        parked = Parked.model_validate_json(envelope.value)
        with self._lock:
            for answer, (_, region, _) in list(self._waiting.items()):
                if region == parked.region:
                    del self._waiting[answer]
                    answer.set_exception(ServiceFailed(parked))


class ServiceFailed(Exception):
    def __init__(self, parked: Parked) -> None:
        super().__init__(
            f"{parked.service} failed on a message, now kept at {parked.stored_at}: {parked.error}"
        )
