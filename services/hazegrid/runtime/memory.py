"""Hands freed memory back to the operating system.

glibc keeps the buffers of large messages, checkpoints and forests, so a worker's memory would
otherwise keep growing.
"""

import ctypes
import platform

M_ARENA_MAX = -8

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_heap() -> None:
    """Limits glibc to its main heap, which it trims best. Call it before any thread starts."""
    if _GLIBC:
        _GLIBC.mallopt(M_ARENA_MAX, 1)


def release_freed() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
