"""Checks each hour's photos and reports against the stations and against trusted neighbours.

The results change the devices' reputations, and earn them points.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.perception import agreement_probability, direction
from hazegrid.domain.points import CheckCode, ContributionType
from hazegrid.domain.records import ReportType
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.messages.crowd import StationHour
from hazegrid.messages.public import LATE_HOURS
from hazegrid.photo.honesty import OUTLIER_SHARE, is_confirmed
from hazegrid.photo.model import PhotoMeasurement
from hazegrid.pipeline.crowd.devices import CheckRecord, Device, Devices
from hazegrid.pipeline.crowd.stations import estimate_at

LABEL_ERROR, KRIGING_ERROR = 0.1, 0.25  # log-scale errors, near a station and elsewhere
MIN_WITNESSES = 2  # proven neighbours whose agreement confirms a report
MAX_WITNESSES = 8  # photos, and as many reports, that are used from one square kilometre
# A photo model overstates its error, the more so if liars' photos trained it. So the stated errors
# are rescaled in small steps, until the photos' median absolute z-score is a standard normal's.
NORMAL_MEDIAN, SCALE_STEP, MIN_SCALE, MAX_SCALE = 0.674, 0.004, 0.5, 1.5
MAX_LOSS, MAX_GAIN = 3.0, 0.6  # of reputation in an hour, so it is lost faster than it is gained
# A plausible report can be copied from the map, so reports raise a device only to even odds.
REPORT_GAIN, REPORT_CEILING = 0.1, 0.0
MAX_POINTS, KM_PER_POINT = 5, 2.0  # for a photo; the distance is that to the nearest station
MAX_REPORTS, MAX_CONTRIBUTIONS = 5000, 25_000  # in an hour; reports cannot crowd out photos

Square = tuple[int, int]  # a square kilometre, by its coordinates east and north


class Contribution(BaseModel):
    """A photo or a report that waits to be checked."""

    device: str
    km: tuple[float, float]
    late: bool = False  # it came `STALE_AFTER_HOURS` or more after its hour, so may copy the map
    report: ReportType | None = None  # None for a photo
    photo: PhotoMeasurement | None = None  # None for a report, or if the model had no estimate

    @property
    def type(self) -> ContributionType:
        return self.report or "photo"

    @property
    def square(self) -> Square:
        return math.floor(self.km[0]), math.floor(self.km[1])


class CheckResult(NamedTuple):
    """What one contribution earns: log odds in favour of its device's honesty, and points."""

    log_odds: float
    points: int
    code: CheckCode


NO_ESTIMATE = CheckResult(0.0, 0, "no-estimate")
Results = list[tuple[ContributionType, CheckResult]]  # of one device in one hour


class NeighbourIndex:
    """Finds an hour's contributions in a square kilometre and in the eight squares around it."""

    def __init__(self, contributions: Sequence[Contribution], devices: Devices) -> None:
        self._devices = devices
        self._photographers: dict[Square, set[str]] = defaultdict(set)
        self._proven: dict[tuple[Square, bool], list[Contribution]] = defaultdict(list)
        for each in contributions:
            if not each.report:
                self._photographers[each.square].add(each.device)
            proven = self._proven[each.square, bool(each.report)]
            if devices[each.device].proven and len(proven) < MAX_WITNESSES:
                proven.append(each)

    def witnesses(self, of: Contribution) -> list[Contribution]:
        """Returns the photos near a photo, or the reports near a report, that can confirm it.

        They come from proven (high-reputation) devices, other than the contribution's own device
        and those that registered in the same burst as it.
        """
        near = (w for square in _around(of.square) for w in self._proven[square, bool(of.report)])
        return [w for w in near if self._devices[w.device].vouches_for(self._devices[of.device])]

    def photographers(self, of: Contribution) -> int:
        """Counts the devices that sent a photo from near a contribution, its own included."""
        return len(set().union(*(self._photographers[square] for square in _around(of.square))))


class PendingChecks(BaseModel):
    """Holds contributions until their hour's readings have arrived, and then checks them."""

    hours: dict[int, dict[str, Contribution]] = {}
    error_scale: float = 1.0  # multiplies the errors that the photo model states

    def add(self, hour: int, cell: int, new: Contribution, now: int) -> CheckCode:
        """Queues a photo or a report for checking, unless its hour's queue is full.

        As on the map, a device's newer photo of a cell replaces its older one of the same hour.
        Returns "waiting" if the check can earn points, and otherwise why it cannot.
        """
        pending, new.late = self.hours.setdefault(hour, {}), hour <= now - STALE_AFTER_HOURS
        key = f"{new.device}/{cell}/{new.report}/{new.late}"
        if key in pending or len(pending) < (MAX_REPORTS if new.report else MAX_CONTRIBUTIONS):
            pending[key] = new
        return "late" if new.late else "waiting" if key in pending else "unchecked"

    def run(self, stations: dict[int, StationHour], devices: Devices, now: int) -> None:
        """Checks the contributions of each hour that is old enough and has station readings.

        An hour that still has no readings after `LATE_HOURS` is dropped unchecked.
        """
        for hour in sorted(self.hours):
            if hour <= now - STALE_AFTER_HOURS and hour in stations and len(stations[hour].pm25):
                self._check(list(self.hours.pop(hour).values()), stations[hour], devices)
            elif hour < now - LATE_HOURS:
                for each in self.hours.pop(hour).values():
                    if not each.late:
                        devices[each.device].record(CheckRecord(hour, each.type, "unchecked"))

    def forget(self, codes: set[str]) -> None:
        """Removes the contributions of the devices with these codes."""
        for hour, pending in self.hours.items():
            self.hours[hour] = {k: each for k, each in pending.items() if each.device not in codes}
        self.hours = {hour: pending for hour, pending in self.hours.items() if pending}

    def _check(self, pending: list[Contribution], stations: StationHour, devices: Devices) -> None:
        columns = (c.tolist() for c in estimate_at(stations, np.array([p.km for p in pending])))
        neighbours, results = NeighbourIndex(pending, devices), defaultdict(list)
        for each, log_pm25, nearest_km, labelled in zip(pending, *columns, strict=True):
            device, witnesses = devices[each.device], neighbours.witnesses(each)
            if each.report:
                result = _check_report(each.report, log_pm25 - stations.norm, witnesses)
            else:
                # A photo is worth most if it is alone, and has a label or is far from any station.
                worth = MAX_POINTS if labelled else min(1 + nearest_km / KM_PER_POINT, MAX_POINTS)
                points = math.ceil(worth / neighbours.photographers(each))
                result = CheckResult(0.0, points, "teaches") if labelled else NO_ESTIMATE
                if each.photo:
                    own = PhotoMeasurement(log_pm25, LABEL_ERROR if labelled else KRIGING_ERROR)
                    log_odds = self._test(each.photo, own, device, stations.hour)
                    confirmed = is_confirmed(
                        each.photo, own, [w.photo for w in witnesses if w.photo]
                    )
                    result = _judged(log_odds, points, "disagreed", confirmed)
                    if not each.late:
                        result = result._replace(log_odds=device.settle(log_odds, confirmed))
            results[each.device, each.late].append((each.type, result))
        for (code, late), of_device in results.items():
            _update_reputation(devices[code], of_device, late)
            if not late:
                _award_points(devices[code], of_device, stations.hour)

    def _test(
        self, photo: PhotoMeasurement, reference: PhotoMeasurement, device: Device, hour: int
    ) -> float:
        """Compares a photo with a reference estimate, and returns log odds of the device's honesty.

        It also updates the device's honesty test, and moves `error_scale` by one step.
        """
        photo = photo._replace(error=self.error_scale * photo.error)
        device.honesty, log_odds, z = device.honesty.update(photo, reference, hour)
        self.error_scale *= math.exp(math.copysign(SCALE_STEP, abs(z) - NORMAL_MEDIAN))
        self.error_scale = min(max(self.error_scale, MIN_SCALE), MAX_SCALE)
        return log_odds


def _check_report(kind: ReportType, above_norm: float, near: Sequence[Contribution]) -> CheckResult:
    """Scores a report against nearby reports, and against the stations' estimate at its place.

    `above_norm` is that estimate's log concentration minus the region's usual one. Stations may
    miss a fire and cannot see a traffic jam, so enough agreeing reports in `near` also confirm it.
    """
    agree = {w.device for w in near if w.report and direction(w.report) == direction(kind)}
    if len(agree) >= MIN_WITNESSES:
        return CheckResult(REPORT_GAIN, 1, "agreed")
    if not direction(kind):
        return CheckResult(0.0, 0, "unconfirmed")
    # A liar's report happens to fit the air half the time.
    chance = OUTLIER_SHARE + (1 - OUTLIER_SHARE) * float(agreement_probability(kind, above_norm))
    return _judged(math.log(2 * chance) * REPORT_GAIN / math.log(2), 1, otherwise="unconfirmed")


def _judged(
    log_odds: float, points: int, otherwise: CheckCode, confirmed: bool = False
) -> CheckResult:
    """Gives a contribution its points if it is evidence of honesty, or neighbours confirm it."""
    if log_odds > 0 or confirmed:
        return CheckResult(log_odds, points, "agreed")
    return CheckResult(log_odds, 0, otherwise)


def _update_reputation(device: Device, results: Results, late: bool) -> None:
    by_photos = sum(each.log_odds for kind, each in results if kind == "photo")
    by_reports = sum(each.log_odds for kind, each in results if kind != "photo")
    by_reports = min(by_reports, REPORT_GAIN, max(REPORT_CEILING - device.reputation, 0))
    log_odds = min(max(by_photos + by_reports, -MAX_LOSS), MAX_GAIN)
    if late:  # late contributions can only win back what other late ones have lost
        log_odds = min(log_odds, device.lost_late)
        device.lost_late -= log_odds
    before, was_earning = device.reputation, device.earning
    device.credit(log_odds)
    # The stations may simply have missed what was reported, such as a local fire.
    device.excused += max(min(before - device.reputation, -by_reports), 0)
    if was_earning and not device.earning:
        device.setback = "photos-disagreed"


def _award_points(device: Device, results: Results, hour: int) -> None:
    """Awards the points of the hour's best contribution, and records each type's best result."""
    ranked = sorted(results, key=lambda each: (each[1].points, each[1].code == "disagreed"))
    for kind, (_, points, code) in dict(ranked).items():
        if points and not device.earning:
            points, code = 0, "paused"
        elif points and kind != ranked[-1][0]:
            points, code = 0, "outdone"
        device.points += points
        device.record(CheckRecord(hour, kind, code, points))


def _around(square: Square) -> list[Square]:
    return [(square[0] + east, square[1] + north) for east, north in product((-1, 0, 1), repeat=2)]
