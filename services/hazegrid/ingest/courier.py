"""Publishes batches and ticks, and waits to hear what became of them."""

import secrets
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from hazegrid.domain.faults import UserError
from hazegrid.domain.internal import CaughtUp, Parked, Receipt, Tick, decode_progress
from hazegrid.domain.messages import Topic
from hazegrid.domain.photos import Photo, Verdict, photo_key
from hazegrid.domain.region import Region
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.runtime.photos import find_verdict
from hazegrid.runtime.regions import find_region, save_region
from hazegrid.runtime.store import Store

Awaited = tuple[str, str, str]  # what kind of news, of which region and id


class Courier:
    """Safe to share between threads."""

    def __init__(self, bus: Bus, store: Store) -> None:
        self.bus, self.store = bus, store
        self.live = threading.Event()  # set once every region's clock is the wall's
        self.regions: dict[str, Region] = {}  # those that it has opened
        self._lock = threading.Lock()
        self._waiting: dict[Future[Any], Awaited] = {}
        bus.follow(Topic.PROGRESS, self._on_progress)
        bus.follow(Topic.PARKED, self._on_parked)

    def open(
        self, region: Region, time: datetime, cells: list[int] | None = None, rebuilt: bool = True
    ) -> CaughtUp:
        """Make a region known, starting no earlier than `time`."""
        self._check_unchanged(region)
        caught_up = self.advance(region, time, cells, rebuilt)
        # Only now does `features` accept its batches, so the grid has a clock for the first one.
        save_region(self.store, region)
        self.regions = self.regions | {region.name: region}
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

    def post_photo(self, photo: Photo, data: bytes) -> None:
        assert photo.stored_at
        self.store.put(photo.stored_at, data)
        # Keyed by the photo, so that one region's photos spread over all `features` workers.
        key, value = photo.stored_at.rpartition("/")[2], photo.model_dump_json(exclude_none=True)
        self.bus.publish([Envelope(Topic.INGEST, key, value.encode())])

    def send_photo(self, photo: Photo, data: bytes) -> Verdict:
        """Post it, and wait until it has done whatever it does to the map."""
        key = photo_key(photo.device_id, photo.id or "")
        with self._awaiting(("verdict", photo.region or "", key)) as answer:
            self.post_photo(photo, data)
            verdict: Verdict = self._wait(answer)
        return find_verdict(self.store, key) or verdict  # a repeat's own verdict is blank

    def advance(
        self, region: Region, time: datetime, cells: list[int] | None = None, rebuilt: bool = True
    ) -> CaughtUp:
        """Tick, and wait for its estimates; if `rebuilt`, for any rebuild too."""
        tick = self._tick(region, time, live=False, cells=cells)
        with self._awaiting(
            ("rebuilt" if rebuilt else "caught-up", region.name, tick.id)
        ) as answer:
            self.bus.publish([Envelope.of(tick)])
            caught_up: CaughtUp = self._wait(answer)
            return caught_up

    def tick_live(self, region: Region) -> None:
        self.bus.publish([Envelope.of(self._tick(region, datetime.now(UTC), True, cells=None))])

    def _tick(self, region: Region, time: datetime, live: bool, cells: list[int] | None) -> Tick:
        tick = secrets.token_hex(8)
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
        kinds: list[str] = [message.type]
        match message:
            case Receipt():
                about = message.batch
            case Verdict():
                about = message.photo
            case CaughtUp():
                about = message.tick
                kinds += [] if message.rebuilding else ["rebuilt"]
        with self._lock:
            for answer, (kind, region, awaited) in list(self._waiting.items()):
                # A photo may be refused before its region is known.
                if kind in kinds and awaited == about and message.region in (region, ""):
                    del self._waiting[answer]
                    answer.set_result(message)

    def _on_parked(self, envelope: Envelope) -> None:
        parked = Parked.model_validate_json(envelope.value)
        with self._lock:
            for answer, (_, region, about) in list(self._waiting.items()):
                if parked.region in (region, about):  # on the ingest topic, a photo has its own key
                    del self._waiting[answer]
                    answer.set_exception(ServiceFailed(parked))


class ServiceFailed(Exception):
    def __init__(self, parked: Parked) -> None:
        super().__init__(
            f"{parked.service} failed on a message, now kept at {parked.stored_at}: {parked.error}"
        )
