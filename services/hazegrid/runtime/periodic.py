"""Work that is done again and again, beside the rest."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hazegrid.formats.envelope import Unreadable

logger = logging.getLogger(__name__)


@contextmanager
def every(
    seconds: float, name: str, chore: Callable[[], object], first_in: float = 0
) -> Iterator[None]:
    """From now until the block ends, on a thread of its own. A failure costs only that turn."""
    over = threading.Event()

    def repeat() -> None:
        over.wait(first_in)
        while not over.is_set():
            try:
                chore()
            except Exception as error:
                if not over.is_set():
                    unforeseen = not isinstance(error, OSError | Unreadable)
                    logger.error("%s failed: %s", name, error, exc_info=unforeseen)
            over.wait(seconds)

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join(2)  # a long sweep can be cut off anywhere
