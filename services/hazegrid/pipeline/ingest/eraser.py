"""Erases a device's data from `crowd`, `grid` and the store's files, even across restarts.

An erasure is a request in the store, which is deleted only after the last step. The eraser waits
for `features` to pass on the device's contributions, writes its request to `crowd`'s private topic
for each region that holds the device's data, and then waits for `crowd` and `grid`. On Kafka,
copies in the topics stay until they expire. Here `device` is the device's code, which is a hash of
its id.
"""

import logging
import math
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from itertools import chain

from hazegrid.domain.devices import erased_refusal
from hazegrid.domain.region import HOUR, is_region_name
from hazegrid.messages.base import Parked
from hazegrid.messages.crowd import DeviceRequest
from hazegrid.messages.public import Rejected
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.runtime.clock import ClockCheck
from hazegrid.runtime.holding import HeldMessageId, HeldMessages, stopped_regions
from hazegrid.runtime.host import ERASURE_PAUSE_RATIO
from hazegrid.runtime.offsets import PartitionOffsets
from hazegrid.runtime.periodic import every
from hazegrid.storage import blocks, contributors, erasures, photos, subscriptions
from hazegrid.storage.erasures import Erasure
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

STEP_SECONDS = 0.1
SCAN_SECONDS = 30  # between scans for erasures that failed or were left unfinished
HELD_SECONDS = 2  # between checks of a stopped region, which may stay stopped for days
SWEEP_SECONDS = 3600
REGION_FOLDERS = ("checkpoints", "held/features", "held/crowd", "held/grid")
CONTRIBUTORS_ONLY = ("blocked", "erased", "impossible-travel")  # refusal codes

Steps = Iterator[None]  # a coroutine, which yields whenever it has to wait

logger = logging.getLogger(__name__)

_arriving: list[str] = []  # the devices whose contributions this process is about to publish


@contextmanager
def unless_erased(store: Store, device: str, *times: datetime | None) -> Iterator[None]:
    """Guards the publishing of a contribution against a concurrent erasure of its device.

    Raises `Refused` if an erasure of the device is pending, or if any of `times` is at or before
    its last erasure. Otherwise, an erasure that this process starts meanwhile waits until the block
    has ended.
    """
    _arriving.append(device)
    try:
        if erasures.find_pending(store, device) or erasures.is_erased(store, device, *times):
            raise erased_refusal()
        yield
    finally:
        _arriving.remove(device)


class Eraser:
    """Carries out the pending erasures on a background thread.

    Every step can safely be repeated, by this process or by another replica. The eraser is safe to
    share between threads.
    """

    def __init__(self, bus: Bus, store: Store) -> None:
        self._bus, self._store = bus, store
        self._under_way: dict[Steps, list[Erasure]] = {}
        self._forgotten: list[Erasure] = []  # done in the services' state, but not yet in files
        self._next_scan = self._next_purge = -math.inf
        self._spans: Callable[[str], list[PartitionOffsets]] = bus.spans

    @contextmanager
    def running(self) -> Iterator[None]:
        """Carries out erasures, and purges expired personal messages, until the block ends."""
        with (
            every(STEP_SECONDS, "erasing", self._step),
            every(SWEEP_SECONDS, "sweeping the queue", self._sweep),
        ):
            yield

    def request(self, device: str) -> None:
        """Stores a request to erase a device, unless one is pending. It is durable on return."""
        if not self.is_pending(device):
            erasures.request(self._store, Erasure(device=device, time=datetime.now(UTC)))
        self._next_scan = -math.inf

    def is_pending(self, device: str) -> bool:
        return erasures.find_pending(self._store, device) is not None

    def _step(self) -> None:
        """Starts any new erasures, and advances each running one until it has to wait."""
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + SCAN_SECONDS
            started = {each.identity for each in chain(self._forgotten, *self._under_way.values())}
            if new := [e for e in erasures.all_pending(self._store) if e.identity not in started]:
                self._under_way[self._forget(new)] = new
        self._spans = cache(self._bus.spans)  # one query of the offsets serves all erasures
        for steps in list(self._under_way):
            pending = self._under_way.pop(steps)  # if it fails, the next scan starts it again
            for _ in steps:
                self._under_way[steps] = pending
                break
            else:
                self._forgotten += pending
        if self._forgotten and time.monotonic() >= self._next_purge:
            forgotten, self._forgotten = self._forgotten, []
            self._finish(forgotten)

    def _forget(self, pending: list[Erasure]) -> Steps:
        """Makes `crowd` and `grid` remove the erased devices from their checkpoints.

        These are steps 1 and 2 of an erasure. The generator yields whenever it has to wait.
        """
        # 1. Wait for the devices' contributions to reach `crowd`, so that the erasure follows them.
        while any(each.device in _arriving for each in pending):
            yield
        for each in self._unfinished(pending):  # now, as the other steps may have to wait for days
            subscriptions.erase(self._store, each.device)
        yield from self._until_committed("features")
        # 2. `crowd` forgets the devices, and tells `grid` to do the same. If `features` is holding
        #    messages for a stopped region, the requests are sent now, so that other regions need
        #    not wait, and again once those messages have been handled.
        if held := self._held("features"):
            self._send_requests(pending, asked=set())
            yield from self._until_gone(held)
        asked: set[tuple[str, str]] = set()
        self._send_requests(pending, asked)
        # The index shows a device's first contribution to a region only once `crowd` has committed
        # it, so look again then. The same goes for the messages that `crowd` is holding.
        yield from self._until_committed("crowd")
        held = self._held("crowd")
        if self._send_requests(pending, asked) or held:
            yield from self._until_gone(held)
            self._send_requests(pending, asked)
            yield from self._until_committed("crowd")
            yield from self._until_gone(self._held("crowd"))
        yield from self._until_committed("grid")
        yield from self._until_gone(self._held("grid"))

    def _finish(self, pending: list[Erasure]) -> None:
        """Deletes the erased devices' files, and then the stored erasure requests.

        These are steps 3 and 4 of an erasure, and follow `_forget`.
        """
        # 3. The devices are out of both checkpoints and nothing is in flight, so delete the files.
        erased = [each for each in self._unfinished(pending) if self._erase_files(each.device)]
        # A crash may have left a draft in any region. On S3, which has no drafts, this is free.
        own = [region_key(name, part) for name in self._region_names() for part in REGION_FOLDERS]
        shared = (*photos.FOLDERS, *parking.FOLDERS, *contributors.FOLDERS, erasures.PENDING)
        for folder in (*shared, subscriptions.FOLDER, *own):
            self._store.delete_drafts(folder)
        self._purge(before=math.inf)
        # 4. Delete the requests, which are the last files that hold the devices' codes.
        for each in erased:
            erasures.finish(self._store, each)

    def _send_requests(self, pending: list[Erasure], asked: set[tuple[str, str]]) -> bool:
        """Sends each erasure to the regions that may hold its device. Says whether it sent any.

        It skips the pairs of device and region that are in `asked`, and adds the others to it.
        """
        indexed = contributors.regions_of(self._store, [each.device for each in pending])
        # A lone region is always asked, which saves waiting for the index to catch up.
        names = self._region_names()
        lone = {n for n in names if len(names) == 1 and contributors.is_region(self._store, n)}
        requests = []
        for each in self._unfinished(pending):
            if (regions := each.regions | indexed[each.device] | lone) != each.regions:
                erasures.save_pending(self._store, each.model_copy(update={"regions": regions}))
            requests += [_request(each, n) for n in regions if (each.device, n) not in asked]
            asked.update((each.device, name) for name in regions)
        self._bus.publish(requests)
        return bool(requests)

    def _region_names(self) -> set[str]:
        return {*filter(is_region_name, self._store.names("regions"))}

    def _unfinished(self, pending: list[Erasure]) -> Iterator[Erasure]:
        """Yields the erasures as they are stored now, without those that another replica ended."""
        for each in pending:
            stored = erasures.find_pending(self._store, each.device)
            if stored and stored.identity == each.identity:
                yield stored

    def _until_committed(self, service: str) -> Steps:
        """Waits until a service has committed every message that its topic holds now."""
        ends = [span.end for span in self._bus.spans(service)]
        yield
        while any(s.resume_at < end for s, end in zip(self._spans(service), ends, strict=False)):
            yield

    def _held(self, service: str) -> list[tuple[HeldMessages, HeldMessageId]]:
        """Lists the messages that a service has set aside because their regions are stopped."""
        stopped = [name for name, by in stopped_regions(self._store).items() if service in by]
        if stopped:
            logger.warning("an erasure waits until %s resumes %s", service, ", ".join(stopped))
        folders = (HeldMessages(self._store, name, service, READ_BY[service]) for name in stopped)
        return [(folder, held) for folder in folders for held in folder.listed()]

    def _until_gone(self, held: list[tuple[HeldMessages, HeldMessageId]]) -> Steps:
        """Waits until the given messages, set aside for stopped regions, have been handled."""
        for folder, message in held:
            while folder.read(message):
                check_at = time.monotonic() + HELD_SECONDS
                while time.monotonic() < check_at:
                    yield

    def _erase_files(self, device: str) -> bool:
        """Deletes a device's photos, subscription and parked messages, and hides a blocked code.

        Returns False if a parked message was the erasure request itself, because the service that
        failed on it may still hold the device's data.
        """
        photos.erase_photos(self._store, device)
        subscriptions.erase(self._store, device)  # another replica may have just stored one
        blocks.pseudonymise(self._store, device)
        contributors.discard_if_damaged(self._store, device)
        dropped = parking.erase_device(self._store, device)
        failed = any(each.get("action") == "erase" or each.get("erase") for each in dropped)
        if failed:
            logger.error("a service failed on an erasure, which will be tried again")
        return not failed

    def _sweep(self) -> None:
        """Deletes expired records of when devices were erased, and contributors' expired messages.

        Both expire after `PHOTO_RETENTION`. The messages are those on the rejected and parked
        topics.
        """
        if not ClockCheck(self._store).is_right():
            return  # by a wrong clock, every erasure would seem expired or in the future
        before = (now := datetime.now(UTC)) - photos.PHOTO_RETENTION
        erasures.delete_old_times(self._store, before, ahead=now + HOUR)
        self._purge(before.timestamp())

    def _purge(self, before: float) -> None:
        """Deletes contributors' rejected and parked messages from before the Unix time `before`.

        These messages do not name their device, so those of every contributor are deleted. On Kafka
        this does nothing, as single messages cannot be deleted.
        """
        topics = (Topic.REJECTED, Topic.PARKED)
        began = time.monotonic()
        try:
            self._bus.purge(topics, lambda e: (e.since or 0) < before and _may_be_personal(e))
        finally:
            # Every service waits during a purge, so they get time to catch up before the next.
            self._next_purge = (now := time.monotonic()) + ERASURE_PAUSE_RATIO * (now - began)


def _request(erasure: Erasure, region: str) -> Envelope:
    request_id, device, time = secrets.token_hex(8), erasure.device, erasure.time
    return Envelope.of(
        DeviceRequest(region=region, id=request_id, action="erase", device=device, time=time)
    )


def _may_be_personal(envelope: Envelope) -> bool:
    if envelope.topic == Topic.PARKED:
        return Parked.model_validate_json(envelope.value).personal
    refusal = Rejected.model_validate_json(envelope.value)
    record = refusal.record  # a photo's refusal names none
    return record is None or record.startswith("reports") or refusal.code in CONTRIBUTORS_ONLY
