"""Checks this machine's clock against the store's, which all replicas share."""

import logging
import math
import threading
import time

from hazegrid import metrics
from hazegrid.storage.store import Store

MAX_OFFSET_SECONDS = 900  # past this, Amazon S3 refuses a machine's requests too
CHECK_SECONDS = 60
STEP_SECONDS = 5  # a jump of the wall clock by more than this calls for a check at once
PROBE_KEY = "clock"

logger = logging.getLogger(__name__)


class ClockCheck:
    """Compares this machine's clock with the store's. It is safe to share between threads."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._checked_at, self._wall_minus_monotonic = -math.inf, math.inf
        self._is_right = True

    def is_right(self) -> bool:
        """Says whether this machine's clock is within `MAX_OFFSET_SECONDS` of the store's.

        It blocks on the store once in `CHECK_SECONDS`, or when the clock has jumped. If the store
        cannot be reached, the last result stands, but the result is False if the clock has jumped
        or has never been checked.
        """
        with self._lock:
            now = time.monotonic()
            has_stepped = abs(time.time() - now - self._wall_minus_monotonic) > STEP_SECONDS
            if has_stepped or now > self._checked_at + CHECK_SECONDS:
                try:
                    self._check()
                except OSError as error:
                    logger.warning("the clock could not be checked: %s", error)
                    self._checked_at = time.monotonic()
                    self._is_right &= not has_stepped
            return self._is_right

    def _check(self) -> None:
        started, before = time.monotonic(), time.time()
        self._store.put(PROBE_KEY, b"")
        stamped, after = self._store.written_at(PROBE_KEY).timestamp(), time.time()
        offset = min(max(stamped, before), after) - stamped  # allows for the requests' duration
        self._checked_at, self._wall_minus_monotonic = started, before - started
        self._is_right = abs(offset) <= MAX_OFFSET_SECONDS
        metrics.CLOCK_OFFSET.set(offset)
        if not self._is_right:
            logger.error(
                "this machine's clock is %.0f minutes %s the store's; "
                "this replica takes no input and does not tick until they agree",
                abs(offset) / 60,
                "ahead of" if offset > 0 else "behind",
            )
