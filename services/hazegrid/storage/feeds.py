"""The status of each of a region's feeds, as kept in the object store."""

from contextlib import suppress

from hazegrid.domain.feeds import FeedStatus
from hazegrid.formats import Format
from hazegrid.storage.damage import Damaged, find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

FEED_STATUS = Format("feed status", FeedStatus)
SUFFIX = ".status.json"


def find_feeds(store: Store, region: str) -> list[FeedStatus]:
    """Returns the status of each of a region's feeds, leaving out any that is damaged."""
    found = []
    for name in store.names(folder := region_key(region, "feeds")):
        if name.endswith(SUFFIX):
            with suppress(Damaged):  # the next poll writes it anew
                found.append(find(store, f"{folder}/{name}", FEED_STATUS.load))
    return [each for each in found if each]


def save_feed(store: Store, region: str, status: FeedStatus) -> None:
    store.put(region_key(region, "feeds", status.name + SUFFIX), FEED_STATUS.dump(status))


def drop_feed(store: Store, region: str, feed: str) -> None:
    store.delete(region_key(region, "feeds", feed + SUFFIX))
