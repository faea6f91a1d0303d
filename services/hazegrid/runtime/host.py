"""Runs one service for any runner, and looks after its state, checkpoints and failures."""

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
from hazegrid.runtime.holding import StoppedRegions
from hazegrid.runtime.region_instance import RegionInstance
from hazegrid.runtime.service import Service, StatefulService, decoded
from hazegrid.storage import damage
from hazegrid.storage.damage import Damaged
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Store

CHECKPOINT_SECONDS = 5.0
EARLY_SECONDS = 2.0  # by which an idle runner may bring a checkpoint forward
# Erasing a contributor's data brings the next checkpoint forward. Anyone can ask for an erasure, so
# the pause between such checkpoints is this many times as long as the last checkpoint took.
ERASURE_PAUSE_RATIO = 4
RECHECK_SECONDS = 5.0  # between checks on damaged objects
RESUME_SECONDS = 1.0  # spent on held messages at a time, so that other regions do not wait long
MAX_UNSAVED_BYTES = 48_000_000  # of input between checkpoints
MAX_MESSAGE_BYTES = 990_000  # leaves room for a key and headers in a managed Kafka's 1 MB
MAX_BUFFERED_BYTES = 32_000_000  # of one message's outputs
MAX_CRASHES = 3  # on one message, before it is parked
INGEST_VERSION = Batch.versions().current
ENVIRONMENT_ERRORS = (OSError, MemoryError)  # passed on to the runner, not blamed on the message

Batches = Iterator[list[Envelope]]
Step = Callable[[], None]

logger = logging.getLogger(__name__)


class Host:
    """Passes each message to one service at least once, and lets it change the state only once.

    A runner calls `deliver` for each message, and publishes what that yields. It calls `checkpoint`
    when `checkpoint_due` is true, and publishes what `resume` yields when `resume_due` is true.
    After an `OSError` from any of these methods, it calls `release` and goes back to the offsets of
    the last checkpoint. It must make only one such call at a time.

    With `holds`, a damaged stored object stops only its own region, whose messages are held in the
    store. Without `holds`, the damage is raised as `Unreadable`.

    With `count_crashes`, a message is recorded in the store while it is being handled, so that a
    crash leaves a record. This lasts for `CHECKPOINT_SECONDS` from the first message after a start
    or a `release`. A message on which `MAX_CRASHES` processes have died is parked in the
    dead-letter store.
    """

    def __init__(
        self,
        kind: type[Service[Any]],
        store: Store,
        count_crashes: bool = False,
        holds: bool = True,
    ) -> None:
        self.kind, self._store, self._count_crashes, self._holds = kind, store, count_crashes, holds
        self._known_stops: StoppedRegions | None = None
        self._checked: set[str] = set()  # regions whose stored state has been checked
        self._resume_at = self._erasure_due = 0.0
        self._instances: dict[str, RegionInstance] = {}
        self._unsaved_bytes = 0
        self._due_at = self._first_at = math.inf  # of the next checkpoint, and the first delivery
        metrics.PARKED.labels(kind.name)

    @property
    def stateful(self) -> bool:
        return issubclass(self.kind, StatefulService)

    @property
    def checkpoint_due(self) -> bool:
        return self._unsaved_bytes > MAX_UNSAVED_BYTES or time.monotonic() >= self._due_at

    @property
    def checkpoint_soon(self) -> bool:
        """Whether a checkpoint is due, or will be within `EARLY_SECONDS`.

        An idle Kafka worker takes the checkpoint early, so that it does not delay the next map.
        """
        return time.monotonic() >= self._due_at - EARLY_SECONDS

    @property
    def resume_due(self) -> bool:
        """Whether it is time to call `resume`, which retries the regions stopped by damage."""
        return self._holds and time.monotonic() >= self._resume_at

    @property
    def needs_durable_outputs(self) -> bool:
        """Whether published outputs must be made durable before the next checkpoint.

        They must if the checkpoint will save state or delete held messages, because the outputs
        could not be produced again after that.
        """
        return self.stateful or bool(self._known_stops and self._known_stops.any_handled)

    def deliver(self, delivery: Delivery) -> Batches:
        """Handles one message, and yields its outputs in batches, to be published in order.

        If the service fails on the message, it is parked in the dead-letter store. If its region is
        stopped, it is held in the store for later. If this method raises `Unreadable`, the
        service's state is unchanged, and the message must be delivered again later.
        """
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
        self._due_at = min(self._due_at, time.monotonic() + CHECKPOINT_SECONDS * self.stateful)
        yield [self._stops.hold(region, delivery)]

    def resume(self, next_offset: Callable[[str], float | None]) -> Batches:
        """Handles held messages of stopped regions whose damage has been repaired or removed.

        A message is held when it arrives while a stored object of its region cannot be read. This
        method spends a limited time on each region, and yields outputs as `deliver` does.
        `next_offset` gives the offset that the runner will next deliver in a region's partition, or
        None if another process reads that partition.
        """
        self._resume_at, stops = time.monotonic() + RECHECK_SECONDS, self._stops
        self.check(lambda region: next_offset(region) is not None)
        marked = stops.refresh()
        for region in stops:
            if (offset := next_offset(region)) is None:
                stops.leave(region, is_over=region not in marked)
                continue
            try:
                yield from self._resume(region, offset if self.stateful else math.inf)
            except Unreadable as error:  # data from a newer release also keeps the region stopped
                stops.stop(region, error)

    def check(self, is_ours: Callable[[str], bool] = lambda region: True) -> None:
        """Stops each region whose checkpoint or settings this service finds to be damaged.

        Otherwise the damage would show only at the region's next message, which may be a long way
        off. Each region for which `is_ours` is true is checked once.
        """
        damage.current_service.set(self.kind.name)
        names = filter(is_region_name, self._store.names("regions"))
        for region in filter(is_ours, sorted({*names} - self._checked - self._instances.keys())):
            try:
                if self.stateful:
                    Checkpoint(self._store, self.kind.name, region)
                elif self.kind.topic == Topic.INGEST:
                    find_region(self._store, region)
            except (FromNewerRelease, NotADirectoryError):
                pass  # neither data from a newer release nor a stray file is damage
            except Unreadable as error:
                self._stops.stop(region, error)
            self._checked.add(region)

    @property
    def _stops(self) -> StoppedRegions:
        if not self._known_stops:
            self._known_stops = StoppedRegions(self._store, self.kind.name, self.kind.topic)
        return self._known_stops

    def _resume(self, region: str, before: float) -> Batches:
        """Handles one region's held messages below the offset `before`, for a limited time."""
        stops, deadline = self._stops, time.monotonic() + RESUME_SECONDS
        if instance := self._instance(region):
            if instance.is_empty and stops.any_held(region):
                # The checkpoint was removed. Start from the first message that needs no state.
                waiting = (delivery for _, delivery in stops.waiting(region, before))
                if not (first := next(filter(instance.can_start_from, waiting), None)):
                    return
                if first != next(stops.waiting(region, before))[1]:
                    yield from self._handle(first._replace(log="ahead of its turn"))
        elif not find_region(self._store, region) and stops.any_held(region):
            return  # its settings were removed; until they are back, its input would be refused
        for held, delivery in stops.waiting(region, before):
            _check_ingest_version(delivery)
            yield from self._handle(delivery)
            stops.mark_handled(region, held)
            self._due_at = self._resume_at = 0
            if time.monotonic() > deadline:
                return
        stops.end_if_empty(region)

    def _handle(self, delivery: Delivery) -> Batches:
        damage.current_service.set(self.kind.name)
        instance = self._instance(delivery.envelope.region)
        name, now = self.kind.name, time.monotonic()
        self._unsaved_bytes += len(delivery.envelope.value)
        self._due_at = min(self._due_at, now + CHECKPOINT_SECONDS * self.stateful)
        self._first_at = min(self._first_at, now)
        if instance and not instance.advance_to(delivery):
            metrics.REPEATS.labels(name).inc()
            return
        counting = self._count_crashes and now < self._first_at + CHECKPOINT_SECONDS
        waiting = None
        with (
            metrics.HANDLING.labels(name).time(),
            parking.attempt(self._store, delivery) if counting else nullcontext(0) as crashes,
        ):
            try:
                yield from _in_batches(self._outputs(delivery, instance, crashes))
            except Unreadable as error:
                waiting = error  # raising it inside `parking.attempt` would count as a crash
        if waiting:
            raise waiting
        metrics.LATENCY.labels(name).observe(max(time.time() - delivery.since, 0))

    def checkpoint(
        self, flush_outputs: Step = lambda: None, commit_offsets: Step = lambda: None
    ) -> None:
        """Commits everything that has been delivered so far, in an order that prevents loss.

        The steps are to flush the outputs, save the state, delete the handled held messages, and
        commit the offsets. After a crash before the last step, the messages are delivered again. If
        the state was not yet saved they give the same outputs, and if it was they are skipped.
        """
        # 1. Make the outputs durable, because after step 2 they will never be produced again.
        if self.needs_durable_outputs:
            flush_outputs()
        began = time.monotonic()
        # 2. Write each region's state and input offset, as one object.
        for instance in self._instances.values():
            instance.checkpoint()
        # 3. Delete the held messages that have been handled.
        if self._known_stops:
            self._known_stops.delete_handled()
        self._unsaved_bytes, self._due_at = 0, math.inf
        self._erasure_due = (now := time.monotonic()) + ERASURE_PAUSE_RATIO * (now - began)
        # 4. Commit the offsets, after which the messages are not delivered again.
        commit_offsets()

    def release(self) -> None:
        """Drops all state from memory, so that any process can go on from the last checkpoints."""
        while self._instances:
            self._instances.popitem()[1].remove_gauges()
        for region in self._known_stops or ():
            self._stops.leave(region)
        self._known_stops, self._checked, self._resume_at = None, set(), 0
        self._unsaved_bytes, self._due_at, self._first_at = 0, math.inf, math.inf

    def _instance(self, region: str) -> RegionInstance | None:
        """Returns the service's instance for a region, and loads it at first use.

        Returns None if the service is stateless, or if `region` is not a valid region name.
        """
        kind = self.kind
        if issubclass(kind, StatefulService) and region not in self._instances:
            if not is_region_name(region):
                return None
            self._instances[region] = RegionInstance(kind, self._store, region)
        return self._instances.get(region)

    def _outputs(
        self, delivery: Delivery, instance: RegionInstance | None, crashes: int
    ) -> Iterator[Envelope]:
        """Runs the service on a message, and yields its encoded outputs.

        If the service fails on the message, this method parks it in the dead-letter store, and
        yields a `Parked` note.
        """
        name, raw = self.kind.name, delivery.envelope.value
        try:
            if crashes >= MAX_CRASHES:
                raise RuntimeError(f"{crashes} processes died while handling it")
            outputs = instance.handle(delivery) if instance else self._stateless(raw)
            yield from _buffered(self._packed(output, delivery) for output in outputs)
        except ENVIRONMENT_ERRORS:
            raise
        except Exception as error:
            if _has_to_wait(error, self.stateful):
                if instance:
                    instance.postpone()
                raise
            if instance:
                instance.roll_back()  # it may have stopped half way through a change
            personal = b'"device' in raw  # whatever a contributor sent names their device
            cause = type(error).__name__ if personal else repr(error)  # it may quote the message
            parked = parking.park(self._store, name, delivery, cause, personal)
            extra = {"region": parked.region, "parked": parked.id}
            logger.error("%s parked a message: %s", name, cause, exc_info=not personal, extra=extra)
            metrics.PARKED.labels(name).inc()
            self._due_at = 0
            yield Envelope.of(parked, delivery.since)

    def _packed(self, output: Message, cause: Delivery) -> Envelope:
        if isinstance(output, WithdrawPhotos | ForgetPhotos):
            # An erasure is confirmed only after a checkpoint that no longer holds the erased data.
            self._due_at = min(self._due_at, self._erasure_due)
        if isinstance(output, Rejected):
            metrics.REFUSALS.labels(output.code).inc()
        if isinstance(output, Arrival) and cause.from_outside:
            output.arrived = datetime.fromtimestamp(cause.written, UTC)
        envelope = Envelope.of(output, cause.since)
        if (size := len(envelope.value)) > MAX_MESSAGE_BYTES:
            raise ValueError(f"it gave a message of {size:,} bytes, which Kafka would refuse")
        return envelope

    def _stateless(self, raw: bytes) -> Iterable[Message]:
        if self.stateful:
            raise ValueError("its key does not start with a region")
        service = self.kind(self._store)
        return service.handle(decoded(service, raw))


def _has_to_wait(error: Exception, stateful: bool) -> bool:
    """Says whether a failed message should wait for an upgrade or a restore, and not be parked."""
    if isinstance(error, Damaged):
        return error.stops_region and bool(error.region)
    return isinstance(error, Unreadable if stateful else FromNewerRelease)


class _Versioned(BaseModel):
    version: int = INGEST_VERSION


def _check_ingest_version(delivery: Delivery) -> None:
    """Raises `FromNewerRelease` for an ingest message that a newer release of `ingest` wrote.

    The `features` service would refuse the message as malformed, although its sender has been told
    that it was accepted.
    """
    raw = delivery.envelope.value
    ours = delivery.envelope.topic == Topic.INGEST and not delivery.from_outside
    if ours and not raw.startswith(b'{"version":%d,' % INGEST_VERSION):
        with suppress(ValidationError):
            if (version := _Versioned.model_validate_json(raw).version) > INGEST_VERSION:
                raise FromNewerRelease(f"a message of version {version} awaits a newer release")


def _buffered(envelopes: Iterator[Envelope]) -> Iterator[Envelope]:
    """Holds outputs back until the last is made, so that a message that fails publishes nothing.

    Beyond `MAX_BUFFERED_BYTES`, the outputs are passed on as they come.
    """
    yield from next(_in_batches(envelopes, MAX_BUFFERED_BYTES), [])
    yield from envelopes


def _in_batches(envelopes: Iterable[Envelope], limit: int = MAX_MESSAGE_BYTES) -> Batches:
    """Groups envelopes in order. A group ends with the one that takes it past `limit` bytes."""
    batch, size = [], 0
    for envelope in envelopes:
        batch.append(envelope)
        if (size := size + len(envelope.value)) > limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
