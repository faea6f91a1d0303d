"""The liveness check, which fails when a service has work and finishes none of it."""

import math
import time

STALL_SECONDS = 300.0  # meant to be longer than the slowest training of a forest


class Stalled(OSError):
    """A service has work, and has finished none of it for too long."""


class Watchdog:
    """Times how long one service has been busy without finishing anything."""

    def __init__(self, service: str, stall_seconds: float) -> None:
        self._service, self._stall_seconds = service, stall_seconds
        self._working_since = math.inf

    def mark_busy(self) -> None:
        """Starts the timer, unless it is already running."""
        self._working_since = min(self._working_since, time.monotonic())

    def reset(self) -> None:
        """Stops the timer: the service has finished something, or has nothing that it could do."""
        self._working_since = math.inf

    def check(self) -> None:
        """Raises `Stalled` if the timer has run for too long."""
        if (seconds := time.monotonic() - self._working_since) > self._stall_seconds:
            raise Stalled(f"{self._service} has work, and has done none for {seconds:.0f} s")
