"""The status of a region's feeds, as kept in the object store."""

from hazegrid.domain.feeds import FeedStatus
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store
from hazegrid.storage import Format

FEED_STATUS = Format("feed status", FeedStatus)
ENDING = ".status.json"


def find_feeds(store: Store, region: str) -> list[FeedStatus]:
    names = [name for name in store.names(region_key(region, "feeds")) if name.endswith(ENDING)]
    stored = (store.get(region_key(region, "feeds", name)) for name in names)
    return [FEED_STATUS.load(each) for each in stored if each]


def save_feed(store: Store, region: str, status: FeedStatus) -> None:
    store.put(region_key(region, "feeds", status.name + ENDING), FEED_STATUS.dump(status))


def drop_feed(store: Store, region: str, feed: str) -> None:
    store.delete(region_key(region, "feeds", feed + ENDING))
