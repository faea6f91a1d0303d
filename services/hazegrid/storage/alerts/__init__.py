"""Keeps a region's alerts.

There are three kinds, each with its own files and ids. `api` writes the alerts on maps, and
`forecast` those on forecasts and on stations. A service keeps its standing alerts in a `Watcher`,
and makes each check through a `Recorder`, which writes the results to the `AlertLog`.
"""

from hazegrid.storage.alerts.log import ALERTS, STANDING, AlertLog, StandingAlerts
from hazegrid.storage.alerts.recorder import Recorder
from hazegrid.storage.alerts.watcher import Standing, Watcher

__all__ = ["ALERTS", "STANDING", "AlertLog", "Recorder", "Standing", "StandingAlerts", "Watcher"]
