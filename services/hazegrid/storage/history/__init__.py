"""Stores the latest revision of each hour's map.

The layout makes two reads quick: one hour of the whole map, and a year of one cell.
"""

from hazegrid.storage.history.history import History
from hazegrid.storage.history.hours import HourMap, HourStack

__all__ = ["History", "HourMap", "HourStack"]
