"""Reports a stored object that cannot be read: by name in the error, in the log, and in a gauge."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from hazegrid import metrics
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.storage.store import Store

REMEMBERED_SECONDS = 3600  # a report then lapses, as the damaged object may have been removed

Content = TypeVar("Content")

# The service that is reading from the store, which labels any damage that it finds.
current_service: ContextVar[str] = ContextVar("reader", default="server")
logger = logging.getLogger(__name__)

_lock = threading.Lock()
_seen: dict[tuple[str, str], dict[str, float]] = {}  # by region and service: when each key failed


class Damaged(Unreadable):
    """A stored object cannot be read. `key` names it.

    A service that needs the object stops its region, and holds the region's messages, until the
    object is restored or removed. If the object belongs to no region, or `stops_region` is set to
    False, the region goes on, and the message that needed the object is parked in the dead-letter
    store.
    """

    stops_region = True

    def __init__(self, key: str, cause: object) -> None:
        super().__init__(f"{key}: {cause}")
        self.key = key

    @property
    def region(self) -> str:
        """The region that the object belongs to, or "" if it belongs to none."""
        folder, _, rest = self.key.partition("/")
        return rest.partition("/")[0] if folder == "regions" else ""


@contextmanager
def reading(key: str) -> Iterator[None]:
    """Wraps the decoding of a stored object, so that an error names its key.

    `Unreadable` is reported as damage and raised as `Damaged`, but `FromNewerRelease` keeps its
    type. Success clears any earlier report of damage to that key.
    """
    try:
        yield
    except FromNewerRelease as error:
        raise FromNewerRelease(f"{key}: {error}") from None
    except Damaged:
        raise  # it already names another object
    except Unreadable as error:
        damaged = Damaged(key, error)
        report_damage(damaged.region, current_service.get(), key, damaged)
        raise damaged from error
    with _lock:
        for keys in _seen.values():
            keys.pop(key, None)


def find(store: Store, key: str, decode: Callable[[bytes], Content]) -> Content | None:
    """Reads and decodes an object, or returns None if it is absent.

    Raises `Damaged` if `decode` finds the object unreadable. An empty object does not count as
    absent.
    """
    stored = store.get(key)
    with reading(key):
        return None if stored is None else decode(stored)


def report_damage(region: str, service: str, key: str, cause: object) -> None:
    """Sets the region's damage gauge to 1, and logs the cause unless the key failed lately."""
    with _lock:
        keys = _seen.setdefault((region, service), {})
        is_new, keys[key] = not _is_recent(keys.get(key, -math.inf)), time.monotonic()
    metrics.REGION_DAMAGED.labels(region, service).set_function(
        lambda: any(map(_is_recent, [*keys.values()]))
    )
    if is_new:
        logger.error("%s", cause, extra={"region": region})


def forget(region: str, service: str) -> None:
    """Clears the damage that one service has reported in one region."""
    with _lock:
        _seen.get((region, service), {}).clear()


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < REMEMBERED_SECONDS
