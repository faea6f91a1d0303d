"""Decides when the air at a watched place has crossed its threshold."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from hazegrid.domain.places import Place
from hazegrid.domain.region import EPOCH, HOUR, STALE_AFTER_HOURS, Region
from hazegrid.messages.public import Alert
from hazegrid.storage.alerts import Standing
from hazegrid.storage.history import HourMap

RECENT = STALE_AFTER_HOURS * HOUR  # an hour's readings come after it has closed
HEARD_AGE_HOURS = 0.5
REMEMBERED_HOURS = 100  # the last that were looked at, whose repeats are known as such
MOST_LOOKS = 999_999  # under one time in an id


class Air(BaseModel):
    """At one place, in one hour."""

    pm25: float
    low: float
    high: float
    evidence_age_hours: float = 0
    stale: bool
    disputed: bool
    heard: bool  # it rests on that hour's own readings; a forecast fades towards the norm

    def is_calm(self, place: Place) -> bool:
        # A region may call older evidence current, but that must not end an alert.
        is_recent = self.evidence_age_hours <= STALE_AFTER_HOURS and not self.stale
        return self.pm25 < place.clears_at and is_recent and not self.disputed


class Watch(BaseModel):
    """Repeats, and revisions of older hours, fire nothing."""

    newest: datetime = EPOCH
    id_time: datetime = EPOCH  # ids start with the later of the two, and so never go back
    looks: int = 0  # since that time last rose
    live: bool = False
    clock_set_at: datetime | None = None  # as the last provisional map gave it
    revisions: dict[datetime, int] = {}
    air: dict[str, dict[datetime, Air]] = {}  # by the place's code
    raised: dict[str, Alert] = {}

    def standing(self) -> Standing:
        alerts = sorted(self.raised.values(), key=lambda each: each.id)
        return Standing(through=self._id("~"), alerts=alerts)  # sorts after any place's code

    def look(self, region: Region, hour: HourMap, clock_set_at: datetime | None) -> Iterator[Alert]:
        edition, time = hour.edition, hour.edition.time
        if edition.revision <= self.revisions.get(time, 0):
            return
        # An earlier open hour alone shows nothing, as it may have been parked and sent again.
        if clock_set_at and clock_set_at != self.clock_set_at:
            self.clock_set_at = clock_set_at
            if time < self.newest:
                self._go_back(time)
        if time < self.newest - RECENT:
            return
        self._count_look(time)
        if time > self.newest:
            self.newest, self.live = time, False
        self.live |= edition.provisional
        self.revisions.pop(time, None)
        self.revisions = dict(
            [*self.revisions.items(), (time, edition.revision)][-REMEMBERED_HOURS:]
        )
        oldest = self.newest - RECENT - HOUR

        places = {_code(region, place): place for place in region.alerts}
        self.raised = {code: each for code, each in self.raised.items() if code in places}
        self.air = {
            code: {t: air for t, air in self.air.get(code, {}).items() if t >= oldest}
            for code in places
        }
        for code, place in sorted(places.items()):
            cell = region.cells.at(place.lat, place.lon)
            if cell is not None and (index := hour.index_of(cell)) is not None:
                self.air[code][time] = _air(hour, index)
                if crossing := self._crossing(code, place, time):
                    yield self._announce(region, code, place, cell, *crossing)

    def _go_back(self, time: datetime) -> None:
        """An earlier hour is open again, so the region's clock was wrong and has been put right."""
        self.id_time, self.newest = max(self.id_time, self.newest), time
        for code, hours in self.air.items():
            self.air[code] = {t: air for t, air in hours.items() if t < time}
        for alert in self.raised.values():
            alert.time = min(alert.time, time)

    def _count_look(self, time: datetime) -> None:
        if time > (last := max(self.id_time, self.newest)):
            self.looks = 0
        elif self.looks == MOST_LOOKS:
            self.id_time, self.looks = last + timedelta(minutes=1), 0
        self.looks += 1

    def _crossing(
        self, code: str, place: Place, time: datetime
    ) -> tuple[Literal["raised", "cleared"], datetime] | None:
        hours, raised = self.air[code], self.raised.get(code)
        heard = max((t for t, air in hours.items() if air.heard), default=EPOCH)
        # A disputed hour does not show that the smoke of an earlier one has gone.
        sure = max((t for t, air in hours.items() if air.heard and not air.disputed), default=EPOCH)
        # One raised in the warm-up is said again, for those who heed only live ones.
        unsaid = not raised or (self.live and not raised.live)
        if unsaid and time >= sure and hours[time].pm25 > place.above and not hours[time].stale:
            return "raised", time
        before, since = hours.get(heard - HOUR), [air for t, air in hours.items() if t >= heard]
        if raised and raised.time < heard and before and before.heard:
            calm = (air.is_calm(place) for air in (before, *since))
            return ("cleared", heard) if all(calm) else None
        return None

    def _announce(
        self,
        region: Region,
        code: str,
        place: Place,
        cell: int,
        state: Literal["raised", "cleared"],
        time: datetime,
    ) -> Alert:
        raised = self.raised.pop(code, None)
        alert = Alert(
            **self.air[code][time].model_dump(exclude={"stale", "heard"}),
            **place.model_dump(include={"above", "lat", "lon"}),
            region=region.name,
            id=self._id(code),
            state=state,
            place=place.name,
            cell=cell,
            time=time,
            live=self.live or bool(raised and raised.live),
            simulated=region.simulated,
        )
        if state == "raised":
            self.raised[code] = alert
        return alert

    def _id(self, code: str) -> str:
        return f"{max(self.id_time, self.newest):%Y%m%dT%H%MZ}-{self.looks:06}-{code}"


def _air(hour: HourMap, index: int) -> Air:
    names = ("pm25", "low", "high", "evidence_age_hours", "stale", "disputed")
    values = {name: hour.columns[name][index].item() for name in names}
    fresh = values["evidence_age_hours"] < HEARD_AGE_HOURS
    return Air(**values, heard=fresh and not hour.edition.provisional)


def _code(region: Region, place: Place) -> str:
    return hashlib.sha256(f"{region.name}/{place.name}/{place.above}".encode()).hexdigest()[:16]
