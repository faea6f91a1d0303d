"""Estimates PM2.5 from photos of the outdoors. Arrays go in and out; nothing reads a clock.

1. `examine` decodes a file, measures its haze features, and checks that it shows the open air.
2. `table` holds the examined photos, and `anomalies` compares each with those of other days.
3. `regression` and `model` turn that difference into a concentration with a known error.
4. `honesty` judges from a device's estimates whether the device lies.
5. `shift` says how far photos move the map, in the two columns that the forest is given.

Only the first step needs OpenCV and Pillow, so they are loaded when `examine` is first imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hazegrid.photo.examination import Examination, examine

__all__ = ["Examination", "examine"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("hazegrid.photo.examination"), name)
