"""Publishes batches, photos, ticks and requests to the pipeline, and waits for the replies."""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import islice
from time import monotonic, sleep
from typing import Any, Protocol

from hazegrid.cityfiles.city import City
from hazegrid.domain.devices import Standing
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.domain.sources import Node
from hazegrid.messages.base import Parked
from hazegrid.messages.crowd import DeviceAction, DeviceRequest
from hazegrid.messages.fuser import StartingNetwork
from hazegrid.messages.grid import OperatorRequest, RecheckAlerts, Tick
from hazegrid.messages.photos import INBOX, Photo, Verdict, photo_key
from hazegrid.messages.progress import CaughtUp, DeviceReply, OperatorReply, Receipt
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.ingest.replies import CaughtUpAndRebuilt, ReplyListener
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.storage.catalogues import save_catalogues
from hazegrid.storage.districts import save_districts
from hazegrid.storage.photos import find_verdict
from hazegrid.storage.regions import find_region, save_region
from hazegrid.storage.store import Store

REPLY_TIMEOUT_SECONDS = 10.0  # how long an HTTP request waits for each reply from a service
HEALTH_CHECK_SECONDS = 0.2  # how often a wait with no timeout checks that the bus is working
PHOTOS_AT_ONCE = 32


class PhotoSource(Protocol):
    """A photo to replay, whose bytes are read only when it is sent."""

    @property
    def photo(self) -> Photo:
        """The photo's message, without the image."""

    def read(self) -> bytes:
        """Returns the bytes of the image file."""


class PipelineClient:
    """Sends messages into the pipeline, and blocks until the services reply.

    Batches and photos go to the public ingest topic. Ticks, operators' requests, device requests
    and the fuser's starting Bayesian network go straight to the private topic of the service that
    handles each. They cannot go by the ingest topic, because outside producers may write there.

    A method that waits raises `ServiceFailed` if a service parks a message of the region, or has
    stopped the region. The client is safe to share between threads.
    """

    def __init__(self, bus: Bus, store: Store) -> None:
        self.bus, self.store = bus, store
        self.live = threading.Event()  # set once the regions' clocks follow the wall clock
        self.regions: dict[str, Region] = {}  # the regions that accept phones' contributions
        self.replies = ReplyListener(bus)

    def open(
        self, region: Region, time: datetime, cells: list[int] | None = None, rebuilt: bool = True
    ) -> CaughtUp:
        """Creates or resumes a region, and moves its clock to `time` unless it is already later.

        Raises `UserError` if the region's grid, first hour or `simulated` flag differs from the
        stored one. The other parameters are those of `advance`.
        """
        self._check_unchanged(region)
        caught_up = self.advance(region, time, cells, rebuilt)
        # `features` accepts batches once the region is saved, and by now `grid` has a clock.
        save_region(self.store, region)
        self.admit(region)
        return caught_up

    def admit(self, region: Region) -> None:
        """Adds a region to `regions`, so that it gets live ticks and accepts phones' contributions.

        The dict is replaced and not changed in place, because other threads may be reading it.
        """
        self.regions = self.regions | {region.name: region}

    def _check_unchanged(self, region: Region) -> None:
        stored = find_region(self.store, region.name) or region
        for setting in ("bbox", "cell_km", "first_hour", "simulated"):
            if (before := getattr(stored, setting)) != getattr(region, setting):
                raise UserError(
                    f"the stored map of {region.name} has {setting} {before}, which cannot change; "
                    "give the city another name, which retires the old map and keeps its history"
                )

    def send(self, region: str, batch_id: str, batch: bytes, timeout: float | None) -> Receipt:
        """Publishes a JSON batch, and returns the receipt that says what became of its records.

        `timeout` is in seconds, and None waits for ever. If this raises `TimeoutError`, the batch
        has still been stored, and will be handled.
        """
        with self.replies.awaiting((Receipt, region, batch_id)) as reply:
            self.bus.publish([Envelope(Topic.INGEST, region, batch)])
            receipt: Receipt = reply.result(timeout) if timeout else self._wait(reply)
            return receipt

    def post_photo(self, photo: Photo, data: bytes) -> None:
        """Stores a photo's bytes and publishes its message, without waiting for the verdict."""
        # Keyed by the photo, so that one region's photos spread over all `features` workers.
        self.bus.publish([self._store_photo(photo, data)])

    def send_photos(self, region: str, files: Iterable[PhotoSource]) -> Iterator[Verdict]:
        """Publishes photos in order, and yields each one's verdict once it is processed."""
        files = iter(files)
        while group := list(islice(files, PHOTOS_AT_ONCE)):
            with ExitStack() as stack:
                awaited = ((Verdict, region, _key_of(file.photo)) for file in group)
                futures = [stack.enter_context(self.replies.awaiting(each)) for each in awaited]
                self.bus.publish([self._store_photo(f.photo, f.read(), region) for f in group])
                verdicts = [self._wait(reply) for reply in futures]
            # A repeated photo gets a blank verdict, so its stored first verdict is preferred.
            yield from (find_verdict(self.store, each.photo) or each for each in verdicts)

    def _store_photo(self, photo: Photo, data: bytes, key: str | None = None) -> Envelope:
        """Puts a photo's bytes in the store, and returns a message that points to them."""
        stored_at = f"{INBOX}/{_key_of(photo)}"
        self.store.put(stored_at, data)
        photo = photo.model_copy(update={"stored_at": stored_at, "data": None})
        message = photo.model_dump_json(exclude_none=True).encode()
        return Envelope(Topic.INGEST, key or _key_of(photo), message)

    def ask_about_devices(
        self, action: DeviceAction, device: str | None, regions: list[str]
    ) -> list[Standing]:
        """Asks `crowd` to show or block a device in each region, and returns the devices' records.

        With no `device`, it lists the regions' devices. If it raises `TimeoutError`, the request
        has still been stored, and will be carried out.
        """
        request_id, now = secrets.token_hex(8), datetime.now(UTC)
        requests = [
            DeviceRequest(region=name, id=request_id, time=now, action=action, device=device)
            for name in regions
        ]
        with ExitStack() as stack:
            awaited = ((DeviceReply, each.region, request_id) for each in requests)
            futures = [stack.enter_context(self.replies.awaiting(each)) for each in awaited]
            self.bus.publish([*map(Envelope.of, requests)])
            return [each for a in futures for each in a.result(REPLY_TIMEOUT_SECONDS).devices]

    def wait_until_committed(self, service: str, timeout: float) -> None:
        """Waits until a service has committed every message that its topic holds now.

        Raises `TimeoutError` after `timeout` seconds.
        """
        ends, deadline = [span.end for span in self.bus.spans(service)], monotonic() + timeout
        while any(s.resume_at < end for s, end in zip(self.bus.spans(service), ends, strict=False)):
            if monotonic() > deadline:
                raise TimeoutError(f"{service} is behind")
            sleep(HEALTH_CHECK_SECONDS)

    def ask(
        self, request: OperatorRequest, timeout: float = REPLY_TIMEOUT_SECONDS
    ) -> OperatorReply:
        """Sends an operator's request to `grid`, and returns the reply.

        If the request reissued a map, this also waits until that map is in the history. Each wait
        raises `TimeoutError` after `timeout` seconds.
        """
        with self.replies.awaiting((OperatorReply, request.region, request.id)) as awaited:
            self.bus.publish([Envelope.of(request)])
            reply: OperatorReply = awaited.result(timeout)
        if reply.issued:
            self.replies.wait_until_stored(request.region, reply.issued, timeout)
        return reply

    def prepare(self, city: City) -> None:
        """Passes on what a city folder holds besides its records. Call it before `open`."""
        save_districts(self.store, city.region, city.districts)
        save_catalogues(self.store, city.region.name, city.catalogues)
        self.start_fuser(city.region.name, city.network)

    def recheck_alerts(self, region: str) -> None:
        """Has a region's alerts checked at once, after its stored settings have changed."""
        self.bus.publish([Envelope.of(RecheckAlerts(region=region))])

    def start_fuser(self, region: str, nodes: list[Node]) -> None:
        """Gives `fuser` the Bayesian network that a region starts from."""
        self.bus.publish([Envelope.of(StartingNetwork(region=region, nodes=nodes))])

    def advance(
        self, region: Region, time: datetime, cells: list[int] | None = None, rebuilt: bool = True
    ) -> CaughtUp:
        """Moves a region's clock forward to `time`, and waits until `learner` has caught up.

        `cells` limits the estimates to those cells. If `rebuilt` is true, the call also waits for
        any rebuild of the forest to end, which makes a replay repeatable.
        """
        tick = self._tick(region, time, live=False, cells=cells)
        kind = CaughtUpAndRebuilt if rebuilt else CaughtUp
        with self.replies.awaiting((kind, region.name, tick.id)) as reply:
            self.bus.publish([Envelope.of(tick)])
            caught_up: CaughtUp = self._wait(reply)
            return caught_up

    def advance_without_waiting(
        self, region: Region, time: datetime, cells: list[int] | None
    ) -> None:
        """Moves a region's clock as `advance` does. Use `watching` to learn of a failure."""
        self.bus.publish([Envelope.of(self._tick(region, time, live=False, cells=cells))])

    @contextmanager
    def watching(self, region: str) -> Iterator[Callable[[], None]]:
        """Yields a function that raises if the bus, or a service of the region, has failed.

        It catches the failures that no wait sees, such as that of `api` on a replay's last hour.
        """
        with self.replies.awaiting((Parked, region, "any message")) as failure:

            def check() -> None:
                self.bus.check()
                if failure.done():
                    failure.result()

            yield check

    def tick_live(self, *regions: Region) -> None:
        """Sends each region a tick with the wall clock's time, and waits for no reply."""
        now = datetime.now(UTC)
        self.bus.publish([Envelope.of(self._tick(each, now, True, None)) for each in regions])

    def _tick(self, region: Region, time: datetime, live: bool, cells: list[int] | None) -> Tick:
        tick = secrets.token_hex(8)
        return Tick(region=region.name, id=tick, time=time, settings=region, live=live, cells=cells)

    def _wait(self, reply: Future[Any]) -> Any:
        """Waits for a reply with no timeout, but raises if the bus or a service has failed."""
        while not reply.done():
            self.bus.check()
            wait([reply], HEALTH_CHECK_SECONDS)
        return reply.result()


def _key_of(photo: Photo) -> str:
    return photo_key(photo.device_id, photo.id or "")
