"""Publishes batches and ticks, and waits to hear what became of them."""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Protocol

from hazegrid.domain.devices import Standing
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.domain.sources import Node
from hazegrid.messages.crowd import DeviceAction, DeviceRequest
from hazegrid.messages.fuser import StartingNetwork
from hazegrid.messages.grid import OperatorRequest, Tick
from hazegrid.messages.photos import INBOX, Photo, Verdict, photo_key
from hazegrid.messages.progress import CaughtUp, OperatorReply, Receipt
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.ingest.replies import ReplyListener
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.storage.photos import find_verdict
from hazegrid.storage.regions import find_region, save_region
from hazegrid.storage.store import Store

PATIENCE_SECONDS = 10.0  # of an HTTP request
PHOTOS_AT_ONCE = 32


class PhotoSource(Protocol):
    @property
    def photo(self) -> Photo: ...

    def read(self) -> bytes: ...


class PipelineClient:
    """Safe to share between threads."""

    def __init__(self, bus: Bus, store: Store) -> None:
        self.bus, self.store = bus, store
        self.live = threading.Event()  # set once every region's clock is the wall's
        self.regions: dict[str, Region] = {}  # those that it has opened
        self._news = ReplyListener(bus)

    def open(
        self, region: Region, time: datetime, cells: list[int] | None = None, rebuilt: bool = True
    ) -> CaughtUp:
        """Make a region known, starting no earlier than `time`."""
        self._check_unchanged(region)
        caught_up = self.advance(region, time, cells, rebuilt)
        # Only now does `features` accept its batches, so the grid has a clock for the first one.
        save_region(self.store, region)
        self.admit(region)
        return caught_up

    def admit(self, region: Region) -> None:
        self.regions = self.regions | {region.name: region}

    def _check_unchanged(self, region: Region) -> None:
        stored = find_region(self.store, region.name) or region
        for setting in ("bbox", "cell_km", "first_hour", "simulated"):
            if (before := getattr(stored, setting)) != getattr(region, setting):
                raise UserError(
                    f"the stored map of {region.name} has {setting} {before}, which cannot change; "
                    "give the city another name, which retires the old map and keeps its history"
                )

    def send(self, region: str, batch_id: str, batch: bytes, patience: float | None) -> Receipt:
        """Raises `TimeoutError` if the batch is durable, but has no receipt in time."""
        with self._news.awaiting(("receipt", region, batch_id)) as answer:
            self.bus.publish([Envelope(Topic.INGEST, region, batch)])
            receipt: Receipt = answer.result(patience) if patience else self._wait(answer)
            return receipt

    def post_photo(self, photo: Photo, data: bytes) -> None:
        # Keyed by the photo, so that one region's photos spread over all `features` workers.
        self.bus.publish([self._stored(photo, data, photo_key(photo.device_id, photo.id or ""))])

    def send_photos(self, region: str, files: Iterable[PhotoSource]) -> Iterator[Verdict]:
        """Post them in order, and wait until each has done whatever it does to the map."""
        files = iter(files)
        while some := list(islice(files, PHOTOS_AT_ONCE)):
            with ExitStack() as stack:
                keys = [photo_key(file.photo.device_id, file.photo.id or "") for file in some]
                awaited = (("verdict", region, key) for key in keys)
                answers = [stack.enter_context(self._news.awaiting(each)) for each in awaited]
                self.bus.publish([self._stored(file.photo, file.read(), region) for file in some])
                verdicts = [self._wait(answer) for answer in answers]
            # A repeat's own verdict is blank.
            yield from (find_verdict(self.store, each.photo) or each for each in verdicts)

    def _stored(self, photo: Photo, data: bytes, key: str) -> Envelope:
        stored_at = f"{INBOX}/{photo_key(photo.device_id, photo.id or '')}"
        self.store.put(stored_at, data)
        photo = photo.model_copy(update={"stored_at": stored_at, "data": None})
        return Envelope(Topic.INGEST, key, photo.model_dump_json(exclude_none=True).encode())

    def about_devices(
        self, action: DeviceAction, device: str | None, regions: list[str]
    ) -> list[Standing]:
        """Raises `TimeoutError` if the request is durable, but not yet done."""
        request, now = secrets.token_hex(8), datetime.now(UTC)
        requests = [
            DeviceRequest(region=name, id=request, time=now, action=action, device=device)
            for name in regions
        ]
        with ExitStack() as stack:
            awaited = (("standings", each.region, request) for each in requests)
            answers = [stack.enter_context(self._news.awaiting(each)) for each in awaited]
            self.bus.publish([*map(Envelope.of, requests)])
            return [each for a in answers for each in a.result(PATIENCE_SECONDS).standings]

    def ask(self, inquiry: OperatorRequest, patience: float = PATIENCE_SECONDS) -> OperatorReply:
        """Waits too for any map that it issued to be stored. Raises `TimeoutError`."""
        with self._news.awaiting(("answer", inquiry.region, inquiry.id)) as awaited:
            self.bus.publish([Envelope.of(inquiry)])
            answer: OperatorReply = awaited.result(patience)
        if answer.issued:
            self._news.wait_until_stored(inquiry.region, answer.issued, patience)
        return answer

    def when_mending_is_due(self, wake: Callable[[str], None]) -> None:
        """It is given the region's name, on the bus's thread."""
        self._news.on_mending_due = wake

    def start_fuser(self, region: str, nodes: list[Node]) -> None:
        self.bus.publish([Envelope.of(StartingNetwork(region=region, nodes=nodes))])

    def advance(
        self, region: Region, time: datetime, cells: list[int] | None = None, rebuilt: bool = True
    ) -> CaughtUp:
        """Tick, and wait for its estimates; if `rebuilt`, for any rebuild too."""
        tick = self._tick(region, time, live=False, cells=cells)
        kind = "rebuilt" if rebuilt else "caught-up"
        with self._news.awaiting((kind, region.name, tick.id)) as answer:
            self.bus.publish([Envelope.of(tick)])
            caught_up: CaughtUp = self._wait(answer)
            return caught_up

    def tick_live(self, *regions: Region) -> None:
        now = datetime.now(UTC)
        self.bus.publish([Envelope.of(self._tick(each, now, True, None)) for each in regions])

    def _tick(self, region: Region, time: datetime, live: bool, cells: list[int] | None) -> Tick:
        tick = secrets.token_hex(8)
        return Tick(region=region.name, id=tick, time=time, settings=region, live=live, cells=cells)

    def _wait(self, answer: Future[Any]) -> Any:
        while True:
            try:
                return answer.result(0.2)
            except TimeoutError:
                self.bus.check()
