"""The growing pause between attempts at something that keeps failing."""

import time
from typing import NamedTuple

FIRST_SECONDS, MAX_SECONDS = 1, 120


class Backoff(NamedTuple):
    """When to try again, on the monotonic clock. A new one allows an attempt at once."""

    retry_at: float = 0
    pause: float = 0

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self.retry_at

    def after_failure(self, at_least: float = 0) -> "Backoff":
        pause = min(max(2 * self.pause, FIRST_SECONDS), MAX_SECONDS)
        return Backoff(time.monotonic() + max(pause, at_least), pause)
