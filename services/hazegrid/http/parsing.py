"""Takes turns at parsing large request bodies, so that the server still answers meanwhile."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

MAX_PAUSE_SECONDS = 0.05


class ParsingTurns:
    """Lets one thread parse at a time, with a pause between turns.

    Parsing takes many times the body's size in memory, and holds the GIL until it ends. The event
    loop needs the GIL about ten times to answer one health check, so without the pause that check
    would wait for ten bodies. A pause is never longer than the turn before it.
    """

    def __init__(self) -> None:
        self._lock, self._pause_ends = threading.Lock(), 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._lock:
            time.sleep(max(self._pause_ends - time.monotonic(), 0))
            began = time.monotonic()
            try:
                yield
            finally:
                now = time.monotonic()
                self._pause_ends = now + min(now - began, MAX_PAUSE_SECONDS)
