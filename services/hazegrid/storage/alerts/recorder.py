"""Stores the results of checking for alerts, so that a check that is repeated gives the same ones.

A check reads settings and history from the store, and those may have changed by the time that a
message is redelivered after a crash. So the checks since the last checkpoint are not made again.
Their results are read back from a journal, which is written before anything else.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.formats.envelope import Unreadable
from hazegrid.messages.public import Alert, AlertKind
from hazegrid.storage.alerts.log import AlertLog
from hazegrid.storage.alerts.watcher import Standing, Watcher
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store


class Journal(BaseModel):
    """The alerts that were sent since the last checkpoint."""

    check_id: str = ""  # of the last check that gave any
    alerts: list[Alert] = []
    raised: dict[str, Standing] = {}  # as they were after that check


JOURNAL = Format("alert journal", Journal)


class Recorder:
    """Makes and stores one region's checks for one kind of alert."""

    def __init__(self, store: Store, region: str, kind: AlertKind) -> None:
        self._store, self._log = store, AlertLog(store, region, kind)
        self._key, self._journal = region_key(region, f"{kind}-alert-journal.json"), Journal()
        with suppress(Unreadable):  # without it, the checks are simply made again
            self._journal = JOURNAL.load(store.get(self._key) or b"{}")

    def record(self, watcher: Watcher, check: Callable[[], Iterable[Alert]]) -> list[Alert]:
        """Returns the alerts of the check that `watcher` has begun, in order, once they are stored.

        `check` is called only if the check has not been made before.
        """
        journal, check_id = self._journal, watcher.check_id
        if check_id <= journal.check_id:
            alerts = [each for each in journal.alerts if each.id.startswith(check_id)]
            if check_id < journal.check_id:
                return alerts
            watcher.raised = journal.raised
        elif alerts := sorted(check(), key=lambda each: each.id):
            sent = [*journal.alerts, *alerts]
            self._journal = Journal(check_id=check_id, alerts=sent, raised=watcher.raised)
            self._store.put(self._key, JOURNAL.dump(self._journal))
        if alerts:
            self._log.save(alerts, watcher.standing())
        return alerts

    def clean_up(self, watcher: Watcher) -> None:
        """Deletes the journal, if the checkpoint of `watcher` that was just written covers it."""
        if self._journal.alerts and self._journal.check_id <= watcher.check_id:
            self._store.delete(self._key)
            self._journal = Journal()
