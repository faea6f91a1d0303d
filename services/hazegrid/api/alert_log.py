"""A region's alerts, as kept in the object store: a file for each month, and those that stand."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel

from hazegrid.domain.messages import Alert
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store
from hazegrid.storage import Format

ALERTS = Format("alerts", list[Alert])


class Standing(BaseModel):
    through: str = ""  # it takes in every alert up to this id
    alerts: list[Alert] = []


STANDING = Format("standing alerts", Standing)


class AlertLog:
    """Writes may be repeated, or come late from a former owner, and change nothing."""

    def __init__(self, store: Store, region: str) -> None:
        self._store, self._folder = store, region_key(region, "alerts")
        self._standing = region_key(region, "standing-alerts.json")

    def standing(self) -> Standing:
        return STANDING.load(self._store.get(self._standing) or b"{}")

    def between(self, start: datetime, end: datetime) -> Iterator[Alert]:
        for name in self._store.names(self._folder):
            if _file_name(start) <= name <= _file_name(end):
                yield from (alert for alert in self._month(name) if start <= alert.time < end)

    def last(self, span: timedelta) -> list[Alert]:
        """Those within so long of the newest, in order."""
        months = self._store.names(self._folder)[-2 - span.days // 28 :]
        alerts = sorted((a for name in months for a in self._month(name)), key=lambda a: a.id)
        return [alert for alert in alerts if alert.time >= alerts[-1].time - span]

    def add(self, alerts: list[Alert]) -> None:
        for month in sorted({_file_name(alert.time) for alert in alerts}):
            stored, tag = self._store.get_tagged(key := f"{self._folder}/{month}") or (b"[]", None)
            known = {alert.id: alert for alert in ALERTS.load(stored)}
            if fresh := [a for a in alerts if _file_name(a.time) == month and a.id not in known]:
                self._store.swap(key, ALERTS.dump([*known.values(), *fresh]), tag)

    def stand(self, standing: Standing) -> None:
        stored, tag = self._store.get_tagged(self._standing) or (b"{}", None)
        if STANDING.load(stored).through < standing.through:
            self._store.swap(self._standing, STANDING.dump(standing), tag)

    def _month(self, name: str) -> list[Alert]:
        return ALERTS.load(self._store.get(f"{self._folder}/{name}") or b"[]")


def _file_name(time: datetime) -> str:
    return f"{time:%Y-%m}.json"
