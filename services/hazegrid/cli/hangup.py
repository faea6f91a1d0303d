"""Lets a command finish sending its records after its terminal has closed."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def surviving_hangup() -> Iterator[threading.Event]:
    """Keeps the process running through SIGHUP, and yields an event that the signal sets.

    Call it on the main thread, which alone may set signal handlers.
    """
    hung_up = threading.Event()

    def carry_on(*_: object) -> None:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123  (a device, not a path)
            for output in (1, 2):  # a write to a closed terminal would raise
                os.dup2(nowhere.fileno(), output)
        hung_up.set()

    if not hasattr(signal, "SIGHUP"):  # on Windows
        yield hung_up
        return
    before = signal.signal(signal.SIGHUP, carry_on)
    try:
        yield hung_up
    finally:
        signal.signal(signal.SIGHUP, before)
