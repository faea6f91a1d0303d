"""Runs a task at intervals in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hazegrid.formats.envelope import Unreadable

JOIN_SECONDS = 2  # the wait for a running task at the end; a task must be safe to abandon

logger = logging.getLogger(__name__)


@contextmanager
def every(
    seconds: float, name: str, task: Callable[[], object], delay: float = 0
) -> Iterator[None]:
    """Runs a task on a thread of its own until the block ends, with a pause after each run.

    The first run starts after `delay` seconds. An error is logged, and the task runs again next
    time.
    """
    stopped = threading.Event()

    def repeat() -> None:
        stopped.wait(delay)
        while not stopped.is_set():
            try:
                task()
            except Exception as error:
                if not stopped.is_set():
                    unexpected = not isinstance(error, OSError | Unreadable)
                    logger.error("%s failed: %s", name, error, exc_info=unexpected)
            stopped.wait(seconds)

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join(JOIN_SECONDS)
