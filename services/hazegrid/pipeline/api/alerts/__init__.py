"""Raises and ends alerts as PM2.5 on the map crosses the thresholds of watched places.

`levels` finds the value that each watch compares with its threshold, `rules` decides what a new
revision of a map means for one watch, and `watcher` keeps the state from one map to the next.
"""

from hazegrid.pipeline.api.alerts.watcher import MapAlerts, MapWatcher

__all__ = ["MapAlerts", "MapWatcher"]
