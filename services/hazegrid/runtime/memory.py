"""Controls when memory is freed, and hands freed memory back to the operating system.

glibc keeps the buffers of large messages, checkpoints and forests, so a worker's memory would
otherwise keep growing.
"""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
GC_THRESHOLD = 10_000  # at Python's default of 700, garbage collection takes 5% to 15% of the time
LARGE_BUFFER_BYTES = 2**20
REUSED_BUFFER_BYTES, KEPT_FREE_BYTES = 2**24, 2**26

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_heap() -> None:
    """Limits glibc to its main heap, which it trims best. Call it before any thread starts."""
    if _GLIBC:
        _GLIBC.mallopt(M_ARENA_MAX, 1)


def free_lazily() -> None:
    """Collects garbage less often, and has glibc keep some freed memory for reuse.

    Fresh pages for each array would cost more than its sums.
    """
    gc.set_threshold(GC_THRESHOLD)
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, REUSED_BUFFER_BYTES)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES)


def map_large_buffers() -> None:
    """Keeps large buffers out of glibc's heap, so that each goes back to the system when freed.

    This costs page faults, but concurrent requests would otherwise fragment the heap.
    """
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, LARGE_BUFFER_BYTES)


def release_freed() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Pauses the collector for a short block that builds very many objects, with no cycles.

    Those objects would set off one full collection after another, and each stops every thread.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
