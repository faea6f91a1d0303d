"""The status of a region's feeds, as kept in the object store."""

from contextlib import suppress

from hazegrid.domain.feeds import FeedStatus
from hazegrid.runtime.damage import Damaged, find
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store
from hazegrid.storage import Format

FEED_STATUS = Format("feed status", FeedStatus)
ENDING = ".status.json"


def find_feeds(store: Store, region: str) -> list[FeedStatus]:
    found = []
    for name in store.names(folder := region_key(region, "feeds")):
        if name.endswith(ENDING):
            with suppress(Damaged):  # the next poll writes it anew
                found.append(find(store, f"{folder}/{name}", FEED_STATUS.load))
    return [each for each in found if each]


def save_feed(store: Store, region: str, status: FeedStatus) -> None:
    store.put(region_key(region, "feeds", status.name + ENDING), FEED_STATUS.dump(status))


def drop_feed(store: Store, region: str, feed: str) -> None:
    store.delete(region_key(region, "feeds", feed + ENDING))
