"""Compiles inner loops with numba. Compiled code checks no array bounds.

A function is compiled at its first call, and then cached on disk. Functions that call each other
must share a file, as must the constants that they read, because the cache does not notice a change
in another file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiles a function so that it runs without the GIL, and divides by zero as NumPy does."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def compiled_sums(function: Function) -> Function:
    """Like `compiled`, but lets sums be reordered, so that loops can use SIMD instructions."""
    reordering = {"reassoc", "contract", "arcp", "nsz"}  # NaN and infinity keep their meaning
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": reordering}
    return cast(Function, njit(**options)(function))
