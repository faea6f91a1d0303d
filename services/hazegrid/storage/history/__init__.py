"""Each hour's last revision, stored so that a whole map and a cell's year both read quickly."""

from hazegrid.storage.history.history import History
from hazegrid.storage.history.hours import HourMap, Hours

__all__ = ["History", "HourMap", "Hours"]
