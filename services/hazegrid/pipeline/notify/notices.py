"""Sends the notices in the outboxes to the operator's addresses."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlencode

from hazegrid import metrics
from hazegrid.domain.region import Region, is_region_name
from hazegrid.formats import Format
from hazegrid.formats.envelope import Unreadable
from hazegrid.i18n.translator import Translator
from hazegrid.pipeline.notify.backoff import Backoff
from hazegrid.pipeline.notify.channels import Channel, NotSent
from hazegrid.pipeline.notify.outbox import Notice, Outbox, newly_added, update_outbox
from hazegrid.pipeline.notify.wording import Wording
from hazegrid.runtime.addresses import EVERY_CITY
from hazegrid.runtime.periodic import every
from hazegrid.storage.catalogues import find_catalogues
from hazegrid.storage.damage import Damaged, find
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Conflict, Store

STEP_SECONDS = 0.1
SCAN_SECONDS = 10  # between reads of every outbox
LATE_AFTER = timedelta(minutes=15)
GIVE_UP_AFTER = timedelta(hours=24)
FIRST_START_KEY = "notify-first-start"

FIRST_START = Format("first start of notify", datetime)

logger = logging.getLogger(__name__)


class NoticeSender:
    """Sends the notices of the regions that this process `owns`, each region's in order.

    Each address has a thread and a backoff of its own, so one that is down delays no other.
    """

    def __init__(
        self,
        store: Store,
        channels: Sequence[Channel],
        owns: Callable[[str], bool],
        public_url: str | None = None,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store, self._channels, self._owns = store, channels, owns
        self._public_url, self._now = public_url, now
        self._first_start = _first_start(store, now())
        self._outboxes: dict[str, Outbox] = {}  # as last stored, by region
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._backoffs: dict[tuple[str, str], Backoff] = defaultdict(Backoff)
        self._owned: set[str] = set()
        self._names: set[str] = set()
        self._unmatched: set[str] = set()  # the cities that `_check_routes` has warned of
        self._next_scan = -math.inf
        for channel in channels:
            metrics.NOTICE_WAIT.labels(channel.name).set_function(partial(self._wait, channel))
            for outcome in ("sent", "failed", "given-up"):
                metrics.NOTICES.labels(channel.name, outcome)

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(every(STEP_SECONDS, "reading outboxes", self.read_outboxes))
            for channel in self._channels:
                task = partial(self.send_due, channel)
                stack.enter_context(every(STEP_SECONDS, f"notifying {channel.name}", task))
            yield

    def read_outboxes(self) -> None:
        """Finds the new notices, and decides which addresses get them."""
        added = newly_added(self._store)
        changed = {added.pop() for _ in range(len(added))}
        self._names |= changed
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + SCAN_SECONDS
            changed = self._names = {*filter(is_region_name, self._store.names("regions"))}
            self._check_routes()
        before, self._owned = self._owned, {*filter(self._owns, self._names)}
        for region in before - self._owned:
            self._outboxes.pop(region, None)  # another replica will change it
        for region in (changed & self._owned) | (self._owned - before):
            try:
                self._update(region, self._route)
            except NotADirectoryError:
                pass  # a stray file among the regions
            except (OSError, Unreadable) as error:
                logger.error("the outbox of %s cannot be read: %s", region, error)

    def _check_routes(self) -> None:
        """Warns once of each route whose city has no map. A city may yet be added."""
        cities = {route.city for each in self._channels for route in each.routes} - {EVERY_CITY}
        for city in sorted(cities - self._names - self._unmatched) if self._names else ():
            logger.warning("HAZEGRID_NOTIFY_ROUTES names the city %s, which has no map", city)
            self._unmatched.add(city)

    def _route(self, outbox: Outbox) -> None:
        now = self._now()
        for notice in outbox.waiting:
            if not notice.queued:
                notice.queued = now
                # A new consumer group starts a week back, and those alerts were never promised.
                if notice.issued_by >= self._first_start:
                    notice.due = [each.name for each in self._channels if each.wants(notice.alert)]
            if notice.due and now > notice.issued_by + GIVE_UP_AFTER:
                logger.error("gave up the notice %s to %s", notice.alert.id, ", ".join(notice.due))
                notice.give_up()
                notice.due = []
        outbox.drop_finished()

    def send_due(self, channel: Channel) -> None:
        """Sends an address all that waits for it, taking the regions in turn."""
        while sum(self._send_next(channel, region) for region in self._owned):
            pass

    def _send_next(self, channel: Channel, region: str) -> bool:
        """Sends an address a region's oldest notice, if any, and says whether it was accepted."""
        outbox, key = self._outboxes.get(region, Outbox()), (channel.name, region)
        if not (self._backoffs[key].is_over and (notice := outbox.next_for(channel.name))):
            return False
        try:
            self._send(channel, notice, outbox.supersedes(notice))
            metrics.NOTICES.labels(channel.name, "sent").inc()
            self._update(region, lambda stored: stored.mark_sent(notice.alert.id, channel.name))
        except Exception as error:
            self._backoffs[key] = self._backoffs[key].after_failure()
            if isinstance(error, NotSent) and error.is_about_content:
                self._update(region, lambda stored: stored.mark_refused(notice, channel.name))
            metrics.NOTICES.labels(channel.name, "failed").inc()
            logger.warning(
                "the notice %s to %s will be tried again: %s",
                *(notice.alert.id, channel.name, error),
                exc_info=not isinstance(error, NotSent | OSError | Unreadable),
            )
            return False
        del self._backoffs[key]
        return True

    def _send(self, channel: Channel, notice: Notice, superseded: bool) -> None:
        alert, now = notice.alert, self._now()
        if not (region := find_region(self._store, alert.region)):
            raise NotSent(f"the settings of {alert.region} are missing")
        late = now > min(notice.queued or now, notice.issued_by) + LATE_AFTER
        link = self._public_url and f"{self._public_url}/?{urlencode({'region': region.name})}"
        text = wording_for(self._store, region).notice(alert, late, superseded, link)
        fields = {"alert": alert.model_dump(mode="json", exclude_none=True)}
        flags = {"test": False, "late": late, "superseded": superseded}
        channel.send(alert.id, text, alert.state == "raised", fields | flags)

    def _update(self, region: str, change: Callable[[Outbox], object]) -> None:
        with self._locks[region]:  # or an older copy could replace a newer one in memory
            self._outboxes[region] = update_outbox(self._store, region, change)

    def _wait(self, channel: Channel) -> float:
        """Returns the seconds for which an address's oldest notice has waited."""
        outboxes, now = (self._outboxes.get(name, Outbox()) for name in self._owned), self._now()
        oldest = filter(None, (outbox.next_for(channel.name) for outbox in outboxes))
        return max(((now - (each.queued or now)).total_seconds() for each in oldest), default=0)


def wording_for(store: Store, region: Region, language: str | None = None) -> Wording:
    """Returns the wording in a language, or else in the city's."""
    own = {}
    with suppress(Damaged):  # it is reported, and a warning in other words is better than none
        own = find_catalogues(store, region.name)
    return Wording(region, Translator.chosen([language, region.language], own))


def _first_start(store: Store, now: datetime) -> datetime:
    """Returns when `notify` first ran with this store."""
    with suppress(Conflict):
        store.swap(FIRST_START_KEY, FIRST_START.dump(now), None)
    with suppress(Damaged):
        return min(find(store, FIRST_START_KEY, FIRST_START.load) or now, now)
    return now - GIVE_UP_AFTER
