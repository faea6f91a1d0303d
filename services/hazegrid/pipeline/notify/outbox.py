"""A region's live alerts that have not yet reached every address, in the order they arrived."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from hazegrid import metrics
from hazegrid.domain.region import HOUR
from hazegrid.formats import Format
from hazegrid.messages.public import Alert
from hazegrid.storage.damage import Damaged
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store
from hazegrid.storage.updates import update

MAX_WAITING = 2000  # beyond this, the oldest notice is given up
REMEMBERED_IDS = 500


class Notice(BaseModel):
    """An alert in the outbox. The sender sets the other fields when it first sees the alert."""

    alert: Alert
    queued: datetime | None = None
    due: list[str] = []  # the names of the addresses that still lack it; never their URLs
    refused: list[str] = []  # those that refused it for its content

    @property
    def issued_by(self) -> datetime:
        """A time by which the alert had been issued. `Alert.time` may be far earlier.

        A map alert's id starts with the region's open hour. Others may start with the hour before.
        """
        hour = datetime.strptime(self.alert.id.partition("-")[0], "%Y%m%dT%H%M%z")
        return hour + HOUR * (1 if self.alert.kind == "map" else 2)

    @property
    def watched(self) -> str:
        """What the alert is about. An alert and the one that clears it have this in common."""
        return self.alert.id.rpartition("-")[2]

    def give_up(self) -> None:
        """Counts the notice as lost to each address that lacks it."""
        for name in self.due:
            metrics.NOTICES.labels(name, "given-up").inc()


class Outbox(BaseModel):
    """The notices that wait, and the ids of the latest alerts, by which repeats are dropped."""

    waiting: list[Notice] = []
    recent: list[str] = []

    def add(self, notice: Notice) -> None:
        if notice.alert.id not in self.recent:
            self.recent = [*self.recent, notice.alert.id][-REMEMBERED_IDS:]
            self.waiting.append(notice)
        if len(self.waiting) > MAX_WAITING:
            self.waiting.pop(0).give_up()

    def next_for(self, address: str) -> Notice | None:
        """Returns an address's oldest notice. One that it refused lets other alerts' pass."""
        due = [each for each in self.waiting if address in each.due]
        held = {each.watched for each in due if address in each.refused}
        return min(due, key=lambda each: each.watched in held, default=None)

    def mark_refused(self, notice: Notice, address: str) -> None:
        for each in self.waiting:
            if each.alert.id == notice.alert.id and address not in each.refused:
                each.refused.append(address)

    def supersedes(self, notice: Notice) -> bool:
        """Whether a later notice about the same thing is waiting behind this one."""
        later = self.waiting[self.waiting.index(notice) + 1 :]
        return any(each.watched == notice.watched for each in later)

    def mark_sent(self, alert_id: str, address: str) -> None:
        for notice in self.waiting:
            if notice.alert.id == alert_id and address in notice.due:
                notice.due.remove(address)
        self.drop_finished()

    def drop_finished(self) -> None:
        self.waiting = [each for each in self.waiting if each.due or not each.queued]


OUTBOX = Format("outbox", Outbox)

# The regions to whose outboxes this process has added, and that its sender has yet to read.
_added: WeakKeyDictionary[Store, set[str]] = WeakKeyDictionary()


def newly_added(store: Store) -> set[str]:
    """Returns the set by which the handler tells the sender to look. It may change at any time."""
    return _added.setdefault(store, set())


def outbox_key(region: str) -> str:
    return region_key(region, "outbox.json")


def update_outbox(store: Store, region: str, change: Callable[[Outbox], object]) -> Outbox:
    """Applies `change` to a region's outbox, and returns the result.

    A damaged outbox is reported and begun anew, as it must stop neither the map nor later notices.
    """
    with suppress(Damaged):
        return update(store, outbox_key(region), OUTBOX, Outbox, change)
    store.delete(outbox_key(region))
    return update(store, outbox_key(region), OUTBOX, Outbox, change)
