"""Liveness: a consumer that has work must finish some of it."""

import math
import time

STALL_SECONDS = 300.0  # longer than the largest rebuild


class Stalled(OSError):
    pass


class Watchdog:
    def __init__(self, service: str, stall_seconds: float) -> None:
        self._service, self._stall_seconds = service, stall_seconds
        self._working_since = math.inf

    def has_work(self) -> None:
        self._working_since = min(self._working_since, time.monotonic())

    def beat(self) -> None:
        """It has finished something, or has nothing that it could do."""
        self._working_since = math.inf

    def check(self) -> None:
        if (seconds := time.monotonic() - self._working_since) > self._stall_seconds:
            raise Stalled(f"{self._service} has work, and has done none for {seconds:.0f} s")
