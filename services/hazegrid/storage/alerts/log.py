"""Stores a region's alerts: a file for each month, and a list of the alerts not yet cleared."""

import heapq
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Self

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.messages.public import Alert, AlertKind
from hazegrid.storage.damage import find, reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

ALERTS = Format("alerts", list[Alert])
MIN_MONTH = timedelta(days=28)
FILE_NAME = re.compile(r"\d{4}-(0[1-9]|1[0-2])\.json")


def alert_id(time: datetime, sequence: int, code: str) -> str:
    return f"{time:%Y%m%dT%H%MZ}-{sequence:06}-{code}"


class StandingAlerts(BaseModel):
    """The alerts that have been raised and have not yet cleared."""

    through: str = ""  # the list reflects every alert with an id up to this one
    alerts: list[Alert] = []

    @classmethod
    def of(cls, alerts: Iterable[Alert], time: datetime, sequence: int) -> Self:
        """Lists the standing alerts. The newest ids so far have this time and sequence."""
        # "~" sorts after every place's code.
        return cls(through=alert_id(time, sequence, "~"), alerts=sorted(alerts, key=lambda a: a.id))


STANDING = Format("standing alerts", StandingAlerts)


class AlertLog:
    """Reads and writes one region's alerts in the object store.

    Writes are idempotent. A late write, from a process that no longer owns the region, does not
    change a stored alert or bring back an older list of uncleared alerts.
    """

    def __init__(self, store: Store, region: str, kind: AlertKind = "map") -> None:
        name = "alerts" if kind == "map" else f"{kind}-alerts"
        self._store, self._folder = store, region_key(region, name)
        self._standing = region_key(region, f"standing-{name}.json")

    def standing(self) -> StandingAlerts:
        return find(self._store, self._standing, STANDING.load) or StandingAlerts()

    def between(self, start: datetime, end: datetime) -> Iterator[Alert]:
        """Yields the alerts whose `listed_at` is at or after `start`, and before `end`."""
        for name in self._names(start, end):
            yield from (alert for alert in self._month(name) if start <= alert.listed_at < end)

    def months(self, start: datetime, end: datetime) -> dict[str, Iterator[Alert]]:
        """Splits a period's alerts by month. Each month's file is read only when it is iterated.

        The keys have the form `YYYYMM`, which is how alert ids begin.
        """
        firsts = [datetime.strptime(f"{n}Z", "%Y-%m.json%z") for n in self._names(start, end)]
        return {
            f"{first:%Y%m}": self.between(max(first, start), stop)
            for first, stop in pairwise([*firsts, end])
        }

    def missed(self, after: str, span: timedelta, limit: int) -> list[Alert]:
        """Returns the first `limit` alerts with an id greater than `after`, in order of id.

        Alerts that are more than `span` older than the newest one are skipped.
        """
        found: list[Alert] = []
        oldest = None
        for age, name in enumerate(reversed(self._all_names()[-2 - span // MIN_MONTH :])):
            if not (later := [each for each in self._month(name) if each.id > after]):
                if age:
                    break
                continue  # an alert sent early in a month may be listed in the month before
            oldest = oldest or max(each.listed_at for each in later) - span
            found += (each for each in later if each.listed_at >= oldest)
            found = heapq.nsmallest(limit, found, lambda each: each.id)
            del later  # frees this month's alerts before the next month is read
        return found

    def save(self, new: list[Alert], standing: StandingAlerts) -> None:
        """Stores new alerts, and the list that results from them.

        Call it before publishing them, so that a client that connects in between misses none.
        """
        self.add(new)
        self.save_standing(standing)

    def add(self, alerts: list[Alert]) -> None:
        """Appends alerts to their months' files. Alerts that are already stored are skipped."""
        for month in sorted({_file_name(alert.listed_at) for alert in alerts}):
            stored, tag = self._store.get_tagged(key := f"{self._folder}/{month}") or (b"[]", None)
            with reading(key):
                known = {alert.id: alert for alert in ALERTS.load(stored)}
            own = (alert for alert in alerts if _file_name(alert.listed_at) == month)
            if fresh := [alert for alert in own if alert.id not in known]:
                self._store.swap(key, ALERTS.dump([*known.values(), *fresh]), tag)

    def save_standing(self, standing: StandingAlerts) -> None:
        """Replaces the stored list of uncleared alerts, unless that list is at least as new."""
        stored, tag = self._store.get_tagged(self._standing) or (b"{}", None)
        with reading(self._standing):
            before = STANDING.load(stored)
        if before.through < standing.through:
            self._store.swap(self._standing, STANDING.dump(standing), tag)

    def _names(self, start: datetime, end: datetime) -> list[str]:
        first, last = _file_name(start), _file_name(end - timedelta.resolution)
        return [name for name in self._all_names() if first <= name <= last]

    def _all_names(self) -> list[str]:
        return [*filter(FILE_NAME.fullmatch, self._store.names(self._folder))]

    def _month(self, name: str) -> list[Alert]:
        return find(self._store, f"{self._folder}/{name}", ALERTS.load) or []


def _file_name(time: datetime) -> str:
    return f"{time:%Y-%m}.json"
