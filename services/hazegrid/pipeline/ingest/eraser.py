"""Carries each erasure through every service and file, whatever stops or restarts meanwhile."""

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
from hazegrid.runtime.holding import Held, HeldMessages, stopped_regions
from hazegrid.runtime.offsets import Span
from hazegrid.runtime.periodic import every
from hazegrid.storage import blocks, erasures, photos
from hazegrid.storage.erasures import Erasure
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

STEP_SECONDS = 0.1
# Every service waits during a purge, so the next waits this many times as long as it took.
REST_RATIO = 4
LOOK_SECONDS = 30  # for erasures that failed, or that another process left unfinished
HELD_SECONDS = 2  # between looks at a damaged region, which may stay so for days
SWEEP_SECONDS = 3600
REGIONS_FOLDERS = ("checkpoints", "held/features", "held/crowd", "held/grid")
CONTRIBUTORS_ONLY = ("blocked", "erased", "impossible-travel")  # refusals' codes

Steps = Iterator[None]  # it yields whenever it has to wait

logger = logging.getLogger(__name__)

_arriving: list[str] = []  # whose contributions this process is about to publish


@contextmanager
def unless_erased(store: Store, device: str, *times: datetime | None) -> Iterator[None]:
    """Publish a contribution in this block. It is `Refused`, or else an erasure waits for it."""
    _arriving.append(device)
    try:
        if erasures.find_pending(store, device) or erasures.is_erased(store, device, *times):
            raise erased_refusal()
        yield
    finally:
        _arriving.remove(device)


class Eraser:
    """Safe to share between threads. Every step can be repeated, by this process or another."""

    def __init__(self, bus: Bus, store: Store) -> None:
        self._bus, self._store = bus, store
        self._under_way: dict[Steps, list[Erasure]] = {}
        self._forgotten: list[Erasure] = []  # by the services, but still in files
        self._next_look = self._next_purge = -math.inf
        self._spans: Callable[[str], list[Span]] = bus.spans

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            every(STEP_SECONDS, "erasing", self._step),
            every(SWEEP_SECONDS, "sweeping the queue", self._sweep),
        ):
            yield

    def request(self, device: str) -> None:
        """Once this returns, it will be done. A second request joins one that is pending."""
        if not self.is_pending(device):
            erasures.request(self._store, Erasure(device=device, time=datetime.now(UTC)))
        self._next_look = -math.inf

    def is_pending(self, device: str) -> bool:
        return erasures.find_pending(self._store, device) is not None

    def _step(self) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            started = {*chain(self._forgotten, *self._under_way.values())}
            if new := [each for each in erasures.all_pending(self._store) if each not in started]:
                self._under_way[self._forget(new)] = new
        self._spans = cache(self._bus.spans)  # one look serves all that wait
        for steps in list(self._under_way):
            wanted = self._under_way.pop(steps)  # if it fails, the next look starts it again
            for _ in steps:
                self._under_way[steps] = wanted
                break
            else:
                self._forgotten += wanted
        if self._forgotten and time.monotonic() >= self._next_purge:
            forgotten, self._forgotten = self._forgotten, []
            self._finish(forgotten)

    def _forget(self, wanted: list[Erasure]) -> Steps:
        # 1. Let all that they sent reach `crowd`, so that the request comes after it.
        while any(each.device in _arriving for each in wanted):
            yield
        yield from self._until_committed("features")
        # 2. `crowd` forgets them, and tells `grid` to. What `features` holds for a damaged region
        #    must not keep the other regions waiting, so it gets a second turn.
        if held := self._held("features"):
            self._send_requests(wanted)
            yield from self._until_gone(held)
        self._send_requests(wanted)
        for service in ("crowd", "grid"):
            yield from self._until_committed(service)
            yield from self._until_gone(self._held(service))

    def _finish(self, wanted: list[Erasure]) -> None:
        # 3. Both checkpoints are without them, and nothing more is coming. The files can go.
        erased = [each for each in self._unfinished(wanted) if self._erase_files(each.device)]
        own = [region_key(name, part) for name in self._regions() for part in REGIONS_FOLDERS]
        for folder in (*photos.FOLDERS, *parking.FOLDERS, erasures.PENDING, *own):
            self._store.delete_drafts(folder)
        self._purge(before=math.inf)
        # 4. The request itself is the last thing to name them.
        for each in erased:
            erasures.finish(self._store, each)

    def _send_requests(self, wanted: list[Erasure]) -> None:
        unfinished, regions = self._unfinished(wanted), self._regions()
        self._bus.publish([_request(each, name) for each in unfinished for name in regions])

    def _regions(self) -> list[str]:
        """Those that are no longer served too, and those whose settings cannot be read."""
        names = filter(is_region_name, self._store.names("regions"))
        return [
            n
            for n in names
            if "crowd" in self._store.names(region_key(n, "checkpoints"))
            or "region.json" in self._store.names(region_key(n))
        ]

    def _unfinished(self, wanted: list[Erasure]) -> list[Erasure]:
        """Another replica may have been quicker."""
        return [each for each in wanted if erasures.find_pending(self._store, each.device) == each]

    def _until_committed(self, service: str) -> Steps:
        """Waits for every message that its topic holds now."""
        ends = [span.end for span in self._bus.spans(service)]
        yield
        while any(s.resume_at < end for s, end in zip(self._spans(service), ends, strict=False)):
            yield

    def _held(self, service: str) -> list[tuple[HeldMessages, Held]]:
        """The messages that it has committed without handling, as their regions are damaged."""
        stopped = [name for name, by in stopped_regions(self._store).items() if service in by]
        if stopped:
            logger.warning("an erasure waits until %s resumes %s", service, ", ".join(stopped))
        folders = (HeldMessages(self._store, name, service, READ_BY[service]) for name in stopped)
        return [(folder, held) for folder in folders for held in folder.listed()]

    def _until_gone(self, held: list[tuple[HeldMessages, Held]]) -> Steps:
        for folder, message in held:
            while folder.read(message):
                look_again = time.monotonic() + HELD_SECONDS
                while time.monotonic() < look_again:
                    yield

    def _erase_files(self, device: str) -> bool:
        """False if a service failed on the erasure itself, and so may still hold the device."""
        photos.erase_photos(self._store, device)
        blocks.hash_code(self._store, device)
        dropped = parking.erase_device(self._store, device)
        failed = any(each.get("action") == "erase" or each.get("erase") for each in dropped)
        if failed:
            logger.error("a service failed on an erasure, which will be tried again")
        return not failed

    def _sweep(self) -> None:
        if not ClockCheck(self._store).is_right():
            return  # or it would take every erasure's time for too old, or for one yet to come
        before = (now := datetime.now(UTC)) - photos.KEPT
        erasures.forget_times(self._store, before, ahead=now + HOUR)
        self._purge(before.timestamp())

    def _purge(self, before: float) -> None:
        """These messages do not say whose they are, so every contributor's go."""
        topics = (Topic.REJECTED, Topic.PARKED)
        began = time.monotonic()
        try:
            self._bus.purge(topics, lambda e: (e.since or 0) < before and _may_be_personal(e))
        finally:
            self._next_purge = (now := time.monotonic()) + REST_RATIO * (now - began)


def _request(erasure: Erasure, region: str) -> Envelope:
    request = DeviceRequest(region=region, id=secrets.token_hex(8), action="erase", **dict(erasure))
    return Envelope.of(request)


def _may_be_personal(envelope: Envelope) -> bool:
    if envelope.topic == Topic.PARKED:
        return Parked.model_validate_json(envelope.value).personal
    refusal = Rejected.model_validate_json(envelope.value)
    record = refusal.record  # a photo's refusal names none
    return record is None or record.startswith("reports") or refusal.code in CONTRIBUTORS_ONLY
