"""Each device's reputation: the log odds that it is honest."""

import math
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from pydantic import BaseModel

from hazegrid.domain.devices import Standing, erased_refusal
from hazegrid.domain.errors import Refused
from hazegrid.domain.region import HOUR, Region
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.crowd.likelihood import Run

WORST, SUSPECT, NEWCOMER, PROVEN, BEST = -5.0, -2.5, -1.4, 1.0, 4.0
CAUGHT = -2.4  # at most, after impossible travel or another's photo
PARDON_HOURS = 7 * 24  # in which a bad name mostly fades
LIE = 1.0  # how far a lie typically is from the truth, on the log scale

BURST_KM, BURST_DEVICES = 3.0, 10  # new ones in one square, in a day
BURST_FLOOR = -4.0
FASTEST_KM_AN_HOUR = 200
POSITION_SLACK_KM = 5.0
MOST_VISITS = 200
KEPT_HOURS = 180 * 24
ON_THE_MAP_HOURS = LATE_HOURS + 8
TRAINED_HOURS = 60 * 24  # for which the learner keeps rows
DEVICES_KEPT, MOST_DEVICES = 40_000, 100_000


class Visit(NamedTuple):
    time: datetime
    cell: int


class Device(BaseModel):
    reputation: float
    burst: str | None = None  # the one that it came in
    first_hour: int
    square: int | None = None  # under which `arrivals` counts it, for that day
    visits: list[Visit] = []  # in order: the last, and any that a late word could clash with
    run: Run = Run()
    lost_late: float = 0.0
    photo_hours: list[int] = []  # in which its photos were used
    photos: int = 0
    reports: int = 0
    points: int = 0

    @property
    def odds(self) -> float:
        return math.exp(self.reputation)

    @property
    def proven(self) -> bool:
        return self.reputation >= PROVEN

    @property
    def suspect(self) -> bool:
        return self.reputation < SUSPECT

    @property
    def discredited(self) -> bool:
        """Suspect for what it has said, and not just for the company that it came in."""
        return self.reputation < (SUSPECT if self.burst is None else BURST_FLOOR)

    @property
    def doubt(self) -> float:
        """The variance to add to its word, for the best linear estimate when it may be a lie."""
        return LIE**2 / self.odds

    def vouches_for(self, other: "Device") -> bool:
        together = self is other or (self.burst is not None and self.burst == other.burst)
        return self.proven and not together

    def credit(self, log_odds: float) -> None:
        self.reputation = min(max(self.reputation + log_odds, WORST), BEST)

    def catch(self) -> None:
        """A ceiling, not a fine, so that a message delivered twice costs no more."""
        self.reputation = min(self.reputation, CAUGHT)


class Devices(BaseModel):
    known: dict[str, Device] = {}
    arrivals: dict[int, dict[int, int]] = {}  # new devices, by day and square
    erased: dict[str, datetime] = {}  # by keyed hash, until what they sent is too old to come again

    def __getitem__(self, code: str) -> Device:
        return self.known[code]

    def erase(self, code: str, hashed: str, time: datetime, region: Region | None) -> None:
        if region and (device := self.known.pop(code, None)):
            if (last := device.visits[-1].time) > time:  # a fast clock, whose time must not stay
                time = last.replace(second=0, microsecond=0) + timedelta(minutes=1)
            counts, square = self.arrivals.get(device.first_hour // 24, {}), device.square
            if square is None:  # release 0.1.0 did not note it
                square = region.cells.block(device.visits[0].cell, BURST_KM)
            if (others := counts.pop(square, 0) - 1) > 0:
                counts[square] = others
        self.erased[hashed] = max(time, self.erased.get(hashed, time))

    def check_not_erased(self, hashed: str, time: datetime) -> None:
        if hashed in self.erased and time <= self.erased[hashed]:
            raise erased_refusal()

    def admit(self, code: str, visit: Visit, region: Region, now: int) -> Device:
        """Raises `Refused`."""
        device = self.known.get(code) or self._register(code, visit.cell, region, now)
        if any(_too_far(visit, earlier, region) for earlier in device.visits):
            device.catch()
            raise Refused(
                "impossible-travel",
                "This device was too far from here at about that time. Check its clock and its "
                "position; fixed cameras need an id each.",
            )
        visits = sorted({*device.visits, visit})
        # Of a stay in one cell, the ends say it all.
        stays = [list(stay) for _, stay in groupby(visits, key=lambda each: each.cell)]
        ends = {end for stay in stays for end in (stay[0], stay[-1])}
        device.visits = sorted(ends)[-MOST_VISITS:]
        return device

    def standing(self, code: str, region: Region) -> Standing:
        device = self[code]
        return Standing(
            **dict(device),
            device=code,
            region=region.name,
            trust=round(device.odds / (1 + device.odds), 3),
            first_seen=region.start_of(device.first_hour),
            last_seen=device.visits[-1].time,
            last_cell=device.visits[-1].cell,
        )

    def age(self, hours: int, region: Region, now: int) -> list[str]:
        """Returns the devices to forget: the long silent, and past the limit the least known.

        Never one whose words are still on the map, where an erasure would have to find them.
        """
        oldest = region.start_of(now - LATE_HOURS - 1)
        # A time far ahead is from a wrong clock, and would lock its device out.
        far, soon = (region.start_of(now + ahead) for ahead in (LATE_HOURS, 1))
        self.erased = {n: t if t < far else soon for n, t in self.erased.items() if t >= oldest}
        self.arrivals = {day: each for day, each in self.arrivals.items() if day >= now // 24}
        pardon = 1 - math.exp(-hours / PARDON_HOURS)
        for device in self.known.values():
            device.credit(pardon * max(NEWCOMER - device.reputation, 0))
            device.square = device.square if device.first_hour // 24 in self.arrivals else None
            device.visits = [v for v in device.visits if v.time >= oldest] or device.visits[-1:]
            device.photo_hours = [h for h in device.photo_hours if h >= now - TRAINED_HOURS]
        order = sorted(self.known, key=lambda c: (self[c].proven, self[c].visits[-1]), reverse=True)
        long_ago, lately = (region.start_of(now - h) for h in (KEPT_HOURS, ON_THE_MAP_HOURS))
        return [
            code
            for rank, code in enumerate(order)
            if self[code].visits[-1].time < (long_ago if rank < DEVICES_KEPT else lately)
        ]

    def _register(self, code: str, cell: int, region: Region, now: int) -> Device:
        if len(self.known) >= MOST_DEVICES:
            raise Refused("limit", "This map cannot take more new devices for now.")
        today, square = self.arrivals.setdefault(now // 24, {}), region.cells.block(cell, BURST_KM)
        today[square] = today.get(square, 0) + 1
        device = self.known[code] = Device(reputation=NEWCOMER, first_hour=now, square=square)
        if today[square] > BURST_DEVICES:
            # By the square of their number, so that any burst adds up to a few newcomers.
            lowered = NEWCOMER - 2 * math.log(today[square] / BURST_DEVICES)
            device.reputation = max(lowered, BURST_FLOOR)
            device.burst = f"{now // 24}/{square}"
        return device


def _too_far(one: Visit, other: Visit, region: Region) -> bool:
    if one.cell == other.cell:
        return False
    cells, hours = region.cells, abs(one.time - other.time) / HOUR
    km = cells.cell_km * math.dist(*(divmod(each.cell, cells.columns) for each in (one, other)))
    rounded = not (one.time.second or one.time.microsecond or one.time.minute % 15)
    hours += rounded and one.time.minute == other.time.minute  # a log kept by the hour
    return km > FASTEST_KM_AN_HOUR * hours + max(POSITION_SLACK_KM, 1.5 * cells.cell_km)
