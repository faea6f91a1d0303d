"""Hosts one service for either runner: regions, repeats, failures and checkpoints."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from hazegrid import metrics
from hazegrid.domain.region import is_region_name
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.base import Arrival
from hazegrid.messages.grid import WithdrawPhotos
from hazegrid.messages.learner import ForgetPhotos
from hazegrid.messages.public import Batch, Message, Rejected
from hazegrid.messages.topics import Topic
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.runtime.region_instance import RegionInstance
from hazegrid.runtime.service import Service, StatefulService, decoded
from hazegrid.runtime.stops import Stops
from hazegrid.storage import damage
from hazegrid.storage.damage import Damaged
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Store

CHECKPOINT_SECONDS = 5.0
EARLY_SECONDS = 2.0
# Anyone can ask for an erasure, whose checkpoint waits this many times as long as the last took.
REST_RATIO = 4
LOOK_SECONDS = 5.0  # between looks at damaged objects
RESUME_SECONDS = 1.0  # of held messages at a time, so that other regions do not wait long
MOST_UNSAVED_BYTES = 48_000_000
MOST_MESSAGE_BYTES = 990_000  # with its key and headers, under a managed Kafka's 1 MB
MOST_HELD_BYTES = 32_000_000
MOST_DEATHS = 3
INGEST_VERSION = Batch.versions().current
NOT_THE_MESSAGES_FAULT = (OSError, MemoryError)

logger = logging.getLogger(__name__)


class Host:
    """For each delivery, a runner publishes what `deliver` yields. It commits offsets only after
    `checkpoint`. If either raises `OSError`, it calls `release` and goes back to them.
    `Unreadable` from `deliver` changes nothing: that message has to wait.

    If a region's stored objects are damaged, a host that `holds` stops that region alone, and keeps
    its messages in the store. Whenever `resume_due`, the runner publishes what `resume` yields.

    A `wary` host's forerunner may have been killed by a message, which is then among the first.
    """

    def __init__(
        self, kind: type[Service[Any]], store: Store, wary: bool = False, holds: bool = True
    ) -> None:
        self.kind, self._store, self._wary, self._holds = kind, store, wary, holds
        self._known_stops: Stops | None = None
        self._checked: set[str] = set()  # regions whose stored state has been looked at
        self._resume_at = self._rested_at = 0.0
        self._tenants: dict[str, RegionInstance] = {}
        self._unsaved_bytes = 0
        self._due = self._first = math.inf  # the next checkpoint, and the first delivery
        metrics.PARKED.labels(kind.name)

    @property
    def stateful(self) -> bool:
        return issubclass(self.kind, StatefulService)

    @property
    def checkpoint_due(self) -> bool:
        return self._unsaved_bytes > MOST_UNSAVED_BYTES or time.monotonic() >= self._due

    @property
    def checkpoint_soon(self) -> bool:
        """A runner with nothing to do may take it now, rather than in the middle of a map."""
        return time.monotonic() >= self._due - EARLY_SECONDS

    @property
    def resume_due(self) -> bool:
        return self._holds and time.monotonic() >= self._resume_at

    @property
    def needs_durable_outputs(self) -> bool:
        """Before the next checkpoint, as it will let go of their causes."""
        return self.stateful or bool(self._known_stops and self._known_stops.any_handled)

    def deliver(self, delivery: Delivery) -> Iterator[list[Envelope]]:
        _check_ingest_version(delivery)
        if (region := delivery.envelope.region) not in self._stops:
            try:
                yield from self._handle(delivery)
                return
            except FromNewerRelease:
                raise
            except Unreadable as error:
                if not self._holds:
                    raise
                region = error.region if isinstance(error, Damaged) else region
                self._stops.stop(region, error)
        elif not self._holds:
            raise Unreadable(f"{self.kind.name} holds messages of {region}; start the server")
        self._due = min(self._due, time.monotonic() + CHECKPOINT_SECONDS * self.stateful)
        yield [self._stops.hold(region, delivery)]

    def resume(self, next_offset: Callable[[str], float | None]) -> Iterator[list[Envelope]]:
        """Handles some held messages of each region whose objects have been restored or removed.

        `next_offset` is where the runner stands in a region's input; None if another reads it.
        """
        self._resume_at, stops = time.monotonic() + LOOK_SECONDS, self._stops
        self.check(lambda region: next_offset(region) is not None)
        marked = stops.look()
        for region in stops:
            if (offset := next_offset(region)) is None:
                stops.leave(region, is_over=region not in marked)
                continue
            try:
                yield from self._resume(region, offset if self.stateful else math.inf)
            except Unreadable as error:  # or from a newer release, which waits here as well
                stops.stop(region, error)

    def check(self, is_ours: Callable[[str], bool] = lambda region: True) -> None:
        """Stop damaged regions now. A quiet one's next message could be an hour away."""
        damage.reader.set(self.kind.name)
        names = filter(is_region_name, self._store.names("regions"))
        for region in filter(is_ours, sorted({*names} - self._checked - self._tenants.keys())):
            try:
                if self.stateful:
                    Checkpoint(self._store, self.kind.name, region)
                elif self.kind.topic == Topic.INGEST:
                    find_region(self._store, region)
            except (FromNewerRelease, NotADirectoryError):
                pass  # its first message will wait; or it is a stray file
            except Unreadable as error:
                self._stops.stop(region, error)
            self._checked.add(region)

    @property
    def _stops(self) -> Stops:
        if not self._known_stops:
            self._known_stops = Stops(self._store, self.kind.name, self.kind.topic)
        return self._known_stops

    def _resume(self, region: str, before: float) -> Iterator[list[Envelope]]:
        stops, deadline = self._stops, time.monotonic() + RESUME_SECONDS
        if tenant := self._tenant(region):
            if tenant.is_blank and stops.count(region):
                # Its checkpoint was removed, and the first messages may need a later one's state.
                waiting = (delivery for _, delivery in stops.waiting(region, before))
                if not (first := next(filter(tenant.can_start_from, waiting), None)):
                    return
                if first != next(stops.waiting(region, before))[1]:
                    yield from self._handle(first._replace(log="ahead of its turn"))
        elif not find_region(self._store, region) and stops.count(region):
            return  # its settings were removed; until they are back, its input would be refused
        for held, delivery in stops.waiting(region, before):
            _check_ingest_version(delivery)
            yield from self._handle(delivery)
            stops.mark_handled(region, held)
            self._due = self._resume_at = 0
            if time.monotonic() > deadline:
                return
        stops.end_if_empty(region)

    def _handle(self, delivery: Delivery) -> Iterator[list[Envelope]]:
        damage.reader.set(self.kind.name)
        name, tenant, now = self.kind.name, self._tenant(delivery.envelope.region), time.monotonic()
        self._unsaved_bytes += len(delivery.envelope.value)
        self._due = min(self._due, now + CHECKPOINT_SECONDS * self.stateful)
        self._first = min(self._first, now)
        if tenant and not tenant.is_new(delivery):
            metrics.REPEATS.labels(name).inc()
            return
        wary = self._wary and now < self._first + CHECKPOINT_SECONDS
        waiting = None
        with (
            metrics.HANDLING.labels(name).time(),
            parking.attempt(self._store, delivery) if wary else nullcontext(0) as deaths,
        ):
            try:
                yield from _in_batches(self._or_parked(delivery, tenant, deaths))
            except Unreadable as error:
                waiting = error  # raised here, it would count as a death
        if waiting:
            raise waiting
        metrics.LATENCY.labels(name).observe(max(time.time() - delivery.since, 0))

    def checkpoint(self) -> None:
        began = time.monotonic()
        for tenant in self._tenants.values():
            tenant.checkpoint()
        if self._known_stops:
            self._known_stops.delete_handled()
        self._unsaved_bytes, self._due = 0, math.inf
        self._rested_at = (now := time.monotonic()) + REST_RATIO * (now - began)

    def release(self) -> None:
        """Forget whatever is not checkpointed, as another process may take the regions over."""
        while self._tenants:
            self._tenants.popitem()[1].leave()
        for region in self._known_stops or ():
            self._stops.leave(region)
        self._known_stops, self._checked, self._resume_at = None, set(), 0
        self._unsaved_bytes, self._due, self._first = 0, math.inf, math.inf

    def _tenant(self, region: str) -> RegionInstance | None:
        kind = self.kind
        if issubclass(kind, StatefulService) and region not in self._tenants:
            if not is_region_name(region):
                return None
            self._tenants[region] = RegionInstance(kind, self._store, region)
        return self._tenants.get(region)

    def _or_parked(
        self, delivery: Delivery, tenant: RegionInstance | None, deaths: int
    ) -> Iterator[Envelope]:
        name, raw = self.kind.name, delivery.envelope.value
        try:
            if deaths >= MOST_DEATHS:
                raise RuntimeError(f"{deaths} processes died while handling it")
            outputs = tenant.handle(delivery) if tenant else self._stateless(raw)
            yield from _held_back(_packed(output, delivery) for output in self._watched(outputs))
        except NOT_THE_MESSAGES_FAULT:
            raise
        except Exception as error:
            if _has_to_wait(error, self.stateful):
                if tenant:
                    tenant.put_off()
                raise
            if tenant:
                tenant.roll_back()  # it may have stopped half way through a change
            personal = b'"device' in raw  # whatever a contributor sent names their device
            cause = type(error).__name__ if personal else repr(error)  # it may quote the message
            parked = parking.park(self._store, name, delivery, cause, personal)
            facts = {"region": parked.region, "parked": parked.id}
            logger.error("%s parked a message: %s", name, cause, exc_info=not personal, extra=facts)
            metrics.PARKED.labels(name).inc()
            self._due = 0
            yield Envelope.of(parked, delivery.since)

    def _watched(self, outputs: Iterable[Message]) -> Iterator[Message]:
        for output in outputs:
            if isinstance(output, WithdrawPhotos | ForgetPhotos):
                # An erasure is answered only once the checkpoint is without it.
                self._due = min(self._due, self._rested_at)
            yield output

    def _stateless(self, raw: bytes) -> Iterable[Message]:
        if self.stateful:
            raise ValueError("its key does not start with a region")
        service = self.kind(self._store)
        return service.handle(decoded(service, raw))


def _has_to_wait(error: Exception, stateful: bool) -> bool:
    """For a newer release, or for a region's damaged object to be restored."""
    if isinstance(error, Damaged):
        return error.stops_region and bool(error.region)
    return isinstance(error, Unreadable if stateful else FromNewerRelease)


class _Versioned(BaseModel):
    version: int = INGEST_VERSION


def _check_ingest_version(delivery: Delivery) -> None:
    """`features` refuses what it cannot read, but what a newer `ingest` took in has to wait."""
    raw = delivery.envelope.value
    ours = delivery.envelope.topic == Topic.INGEST and not delivery.from_outside
    if ours and not raw.startswith(b'{"version":%d,' % INGEST_VERSION):
        with suppress(ValidationError):
            if (version := _Versioned.model_validate_json(raw).version) > INGEST_VERSION:
                raise FromNewerRelease(f"a message of version {version} awaits a newer release")


def _packed(output: Message, cause: Delivery) -> Envelope:
    if isinstance(output, Rejected):
        metrics.REFUSALS.labels(output.code).inc()
    if isinstance(output, Arrival) and cause.from_outside:
        output.arrived = datetime.fromtimestamp(cause.written, UTC)
    envelope = Envelope.of(output, cause.since)
    if (size := len(envelope.value)) > MOST_MESSAGE_BYTES:
        raise ValueError(f"it gave a message of {size:,} bytes, which Kafka would refuse")
    return envelope


def _held_back(envelopes: Iterator[Envelope]) -> Iterator[Envelope]:
    """Until the last is made, so that a message that fails half way leaves nothing behind."""
    held, size = [], 0
    for envelope in envelopes:
        held.append(envelope)
        if (size := size + len(envelope.value)) > MOST_HELD_BYTES:
            break
    yield from held
    yield from envelopes


def _in_batches(envelopes: Iterable[Envelope]) -> Iterator[list[Envelope]]:
    batch, size = [], 0
    for envelope in envelopes:
        batch.append(envelope)
        if (size := size + len(envelope.value)) > MOST_MESSAGE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
