"""Contributors' devices and their reputations. A reputation is the log odds of being honest."""

import math
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from pydantic import BaseModel

from hazegrid.domain.devices import Standing
from hazegrid.domain.errors import Refused
from hazegrid.domain.points import (
    CHECK_REASONS,
    PAUSE_REASONS,
    Check,
    CheckCode,
    ContributionType,
    Pause,
    PauseCode,
)
from hazegrid.domain.region import HOUR, Region
from hazegrid.domain.retention import TRAINING_RETENTION_HOURS
from hazegrid.geostat.space_time import RANGE_HOURS
from hazegrid.messages.public import LATE_HOURS
from hazegrid.photo.honesty import HonestyTest

WORST, SUSPECT, NEWCOMER, PROVEN, BEST = -5.0, -2.5, -1.4, 1.0, 4.0  # reputations
CAUGHT = -2.4  # a device drops to this after impossible travel, or sending another's photo
EARNING = -2.0  # points pause below this. Recovery passes it, but never quite reaches `NEWCOMER`
RECOVERY_HOURS = 7 * 24  # the time constant with which a bad reputation returns to a newcomer's
# Photos that neighbours confirm may show a fire that no station sees. Their cost in reputation is
# deferred, up to this much, and is paid from later gains. Colluders, who confirm each other every
# day, therefore gain nothing by it.
MAX_DEFERRED = 8.0
LIE_SIZE = 1.0  # how far a typical lie is from the truth, on the log scale

# Once a square of this side has had so many new devices in a day, further ones are a burst. They
# may all be one person's, so they start with a lower reputation, down to the floor.
BURST_KM, BURST_DEVICES, BURST_FLOOR = 3.0, 10, -4.0
MAX_KM_PER_HOUR, POSITION_SLACK_KM, POSITION_SLACK_CELLS = 200, 5.0, 1.5  # limits on travel
MAX_POSITIONS = 200  # stored for one device
MAX_CHECKS, CHECK_HOURS = 8, 3 * 24  # how many results a device can look up, and for how long
RETENTION_HOURS = 180 * 24  # for stored photos, and for devices that send nothing more
ON_THE_MAP_HOURS = LATE_HOURS + 8  # how long a contribution can affect a map that may be revised
IN_TRAINING_HOURS = TRAINING_RETENTION_HOURS + RANGE_HOURS  # a photo also affects later hours' rows
# The most devices that are kept for all of `RETENTION_HOURS`, and the most known at any one time.
DEVICES_KEPT, MAX_DEVICES = 40_000, 100_000


class DevicePosition(NamedTuple):
    """The cell that a device was in at some time."""

    time: datetime
    cell: int


class CheckRecord(NamedTuple):
    """What the check made of a device's contributions of one type and hour."""

    hour: int
    type: ContributionType
    code: CheckCode
    points: int = 0


class Device(BaseModel):
    """What one region knows of one contributor's device."""

    reputation: float
    burst: str | None = None  # names the burst of new devices that it was part of, if any
    first_hour: int
    square: int | None = None  # its key in `Devices.arrivals`, until its first day is over
    positions: list[DevicePosition] = []  # in time order: the recent ones, or else just the last
    honesty: HonestyTest = HonestyTest()
    lost_late: float = 0.0  # the reputation that its late contributions have cost it
    deferred: float = 0.0  # the reputation that it owes for photos that neighbours confirmed
    photo_hours: list[int] = []  # in which its photos were used; an erasure clears those hours
    photos: int = 0
    reports: int = 0
    points: int = 0
    # The reputation that it lacks for no proven fault: from joining in a burst, or from reports
    # that nothing confirmed. That lowers its weight on the map, but does not pause its points.
    excused: float = 0.0
    setback: PauseCode = "low-trust"  # what last paused its points
    recent: list[CheckRecord] = []  # oldest first

    @property
    def earning(self) -> bool:
        return self.reputation + self.excused >= EARNING

    @property
    def paused_hours(self) -> int:
        """The hours until recovery alone makes it earn points again."""
        gap = max(NEWCOMER - self.reputation - self.excused, NEWCOMER - EARNING)
        return math.ceil(RECOVERY_HOURS * math.log(gap / (NEWCOMER - EARNING)))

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
        """Whether the reputation is so low that the device's reports are ignored.

        A device that registered in a burst starts low through no fault of its own, so it has a
        lower threshold.
        """
        return self.reputation < (SUSPECT if self.burst is None else BURST_FLOOR)

    def vouches_for(self, other: "Device") -> bool:
        """Returns whether this device's contributions can confirm those of `other`.

        This device must be proven, and must be neither `other` nor from the same burst of new
        devices.
        """
        together = self is other or (self.burst is not None and self.burst == other.burst)
        return self.proven and not together

    def credit(self, log_odds: float) -> None:
        """Adds evidence for (positive) or against (negative) the device to its reputation."""
        self.reputation = min(max(self.reputation + log_odds, WORST), BEST)

    def settle(self, log_odds: float, is_confirmed: bool) -> float:
        """Returns the part of a photo's log odds that counts now, after deferring or repaying."""
        owed = self.deferred
        if log_odds > 0 or is_confirmed:
            self.deferred = min(max(owed - log_odds, 0), MAX_DEFERRED)
        return log_odds + self.deferred - owed

    def penalise(self) -> None:
        """Lowers the reputation to at most `CAUGHT`, after impossible travel or a copied photo.

        This is a cap and not a deduction, so a message that is delivered twice costs nothing more.
        """
        self.reputation, self.excused = min(self.reputation, CAUGHT), 0.0
        self.setback = "copy-or-travel"

    def block(self) -> None:
        """Gives it the worst reputation, for anything from it that is still on its way."""
        self.reputation, self.excused, self.setback = WORST, 0.0, "blocked"
        self.recent = [each for each in self.recent if each.code != "waiting"]

    def record(self, new: CheckRecord) -> None:
        """Notes a result in place of the last for its hour and type. Late ones are noted apart."""
        records = {(r.hour, r.type, r.code == "late"): r for r in (*self.recent, new)}
        self.recent = sorted(records.values(), key=lambda each: each.hour)[-MAX_CHECKS:]


class Devices(BaseModel):
    """A region's devices, by their codes (hashes of their ids), and its recent erasures."""

    known: dict[str, Device] = {}
    arrivals: dict[int, dict[int, int]] = {}  # counts of new devices, by day and then by square
    # The time of each erasure, by the code's keyed hash. It stays until anything that the device
    # sent before then would be refused as too old.
    erased: dict[str, datetime] = {}

    def __getitem__(self, code: str) -> Device:
        return self.known[code]

    def erase(self, code: str, hashed: str, time: datetime, region: Region | None) -> None:
        """Removes a device, and records that its contributions dated up to `time` must be refused.

        The record is stored under `hashed`, the keyed hash of the device's code.
        """
        if region and (device := self.known.pop(code, None)):
            # A phone's fast clock may date contributions after the erasure. Refuse those too, and
            # round the time up so that their exact time is not stored.
            if (last := device.positions[-1].time) > time:
                time = last.replace(second=0, microsecond=0) + timedelta(minutes=1)
            counts, square = self.arrivals.get(device.first_hour // 24, {}), device.square
            if square is None:  # release 0.1.0 did not store it
                square = region.cells.block(device.positions[0].cell, BURST_KM)
            if (others := counts.pop(square, 0) - 1) > 0:
                counts[square] = others
        self.erased[hashed] = max(time, self.erased.get(hashed, time))

    def admit(self, code: str, time: datetime, cell: int, region: Region, now: int) -> Device:
        """Records where a device is, registering it if it is new, and returns the device.

        Raises `Refused` if it cannot have travelled there, or if there is no room for a new one.
        """
        position = DevicePosition(time, cell)
        device = self.known.get(code) or self._register(code, cell, region, now)
        if any(_too_far(position, earlier, region) for earlier in device.positions):
            device.penalise()
            raise Refused(
                "impossible-travel",
                "This device was too far from here at about that time. Check its clock and its "
                "position.",
            )
        # The first and last times of a stay in one cell are enough for the check above.
        by_cell = groupby(sorted({*device.positions, position}), key=lambda each: each.cell)
        stays = [list(stay) for _, stay in by_cell]
        device.positions = sorted({stay[end] for stay in stays for end in (0, -1)})[-MAX_POSITIONS:]
        return device

    def standing(self, code: str, region: Region, now: int, with_checks: bool) -> Standing:
        """Returns the summary of a device that its owner and the operators are shown."""
        device, pause = self[code], None
        if not device.earning:
            until, why = region.start_of(now + device.paused_hours), device.setback
            pause = Pause(region=region.name, code=why, reason=PAUSE_REASONS[why], until=until)
        checks = [
            Check(
                time=region.start_of(each.hour), reason=CHECK_REASONS[each.code], **each._asdict()
            )
            for each in reversed(device.recent if with_checks else [])
        ]
        return Standing(
            **dict(device),
            device=code,
            region=region.name,
            trust=round(device.odds / (1 + device.odds), 3),
            first_seen=region.start_of(device.first_hour),
            last_seen=device.positions[-1].time,
            last_cell=device.positions[-1].cell,
            pause=pause,
            reports_ignored=device.discredited,
            checks=checks,
        )

    def age(self, hours: int, region: Region, now: int) -> list[str]:
        """Ages all devices by `hours`, and returns the codes of those that the caller must remove.

        Bad reputations recover, and old positions, results and erasure records expire. The devices
        to remove are those that have long been inactive, and those beyond `DEVICES_KEPT`, the
        unproven first. A device is never listed while its contributions are on the map, since an
        erasure would have to find them.
        """
        oldest = region.start_of(now - LATE_HOURS - 1)
        # An erasure time far ahead comes from a wrong clock, and would lock its device out.
        far, soon = (region.start_of(now + ahead) for ahead in (LATE_HOURS, 1))
        self.erased = {n: t if t < far else soon for n, t in self.erased.items() if t >= oldest}
        self.arrivals = {day: each for day, each in self.arrivals.items() if day >= now // 24}
        recovery = 1 - math.exp(-hours / RECOVERY_HOURS)
        for each in self.known.values():
            each.credit(recovery * max(NEWCOMER - each.reputation, 0))
            each.excused *= 1 - recovery
            each.recent = [r for r in each.recent if r.hour >= now - CHECK_HOURS]
            each.square = each.square if each.first_hour // 24 in self.arrivals else None
            each.positions = [p for p in each.positions if p.time >= oldest] or each.positions[-1:]
            each.photo_hours = [h for h in each.photo_hours if h >= now - IN_TRAINING_HOURS]
        last = {code: device.positions[-1] for code, device in self.known.items()}
        ranked = enumerate(sorted(last, key=lambda c: (self[c].proven, last[c]), reverse=True))
        old, recent = (region.start_of(now - h) for h in (RETENTION_HOURS, ON_THE_MAP_HOURS))
        return [c for rank, c in ranked if last[c].time < (old if rank < DEVICES_KEPT else recent)]

    def _register(self, code: str, cell: int, region: Region, now: int) -> Device:
        if len(self.known) >= MAX_DEVICES:
            raise Refused("limit", "This map cannot take more new devices for now.")
        today, square = self.arrivals.setdefault(now // 24, {}), region.cells.block(cell, BURST_KM)
        today[square] = today.get(square, 0) + 1
        device = self.known[code] = Device(reputation=NEWCOMER, first_hour=now, square=square)
        if today[square] > BURST_DEVICES:
            # The odds fall with the count squared, so a whole burst is worth a few newcomers.
            lowered = NEWCOMER - 2 * math.log(today[square] / BURST_DEVICES)
            device.reputation, device.burst = max(lowered, BURST_FLOOR), f"{now // 24}/{square}"
            device.excused = NEWCOMER - device.reputation
        return device


def _too_far(one: DevicePosition, other: DevicePosition, region: Region) -> bool:
    """Returns whether two positions are too far apart for the time that separates them."""
    if one.cell == other.cell:
        return False
    cells, hours = region.cells, abs(one.time - other.time) / HOUR
    km = cells.cell_km * math.dist(*(divmod(each.cell, cells.columns) for each in (one, other)))
    # Two times on the same quarter-hour mark were probably rounded, so allow an extra hour.
    rounded = not (one.time.second or one.time.microsecond or one.time.minute % 15)
    hours += rounded and one.time.minute == other.time.minute
    slack_km = max(POSITION_SLACK_KM, POSITION_SLACK_CELLS * cells.cell_km)
    return km > MAX_KM_PER_HOUR * hours + slack_km
