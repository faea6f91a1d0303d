"""Once an hour's readings are in, sets what each device said against stations and neighbours."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.perception import aptness, direction
from hazegrid.domain.records import ReportType
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.messages.crowd import StationHour
from hazegrid.messages.grid import PhotoEstimate
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.crowd.devices import NEWCOMER, Device, Devices
from hazegrid.pipeline.crowd.likelihood import MISHAPS
from hazegrid.pipeline.crowd.stations import word_at

LABEL_ERROR, PRIOR_ERROR = 0.1, 0.25  # on the log scale
REFERENCE_LASTING = 0.6  # the share of their variance that the next hours repeat
WITNESSES = 2  # proven neighbours who bear a report out
MOST_WITNESSES = 8  # of each kind, heard from one square kilometre
# A photo model overstates its error, the more so with liars among its teachers. So errors are
# scaled until half of all photos lie within this many of them, as for a normal distribution.
HALF_WITHIN, SCALE_STEP, SCALES = 0.674, 0.004, (0.5, 1.5)
# Log odds in an hour. A name is lost faster than it is made.
MOST_LOSS, MOST_GAIN = 3.0, 0.6
# An apt report can be read off the map, so reports lift a device only to even odds.
REPORT_GAIN, BY_REPORTS = 0.1, 0.0
MOST_POINTS, KM_A_POINT = 5, 2.0
MOST_REPORTS, MOST_IN_ALL = 5000, 25_000  # in an hour: a flood of reports leaves photos their room

Square = tuple[int, int]


class Testimony(BaseModel):
    device: str
    km: tuple[float, float]
    late: bool = False  # it came once the hour's readings were public
    report: ReportType | None = None
    photo: PhotoEstimate | None = None  # neither, for a photo that no model could read

    @property
    def square(self) -> Square:
        return math.floor(self.km[0]), math.floor(self.km[1])


class Finding(NamedTuple):
    log_odds: float
    points: int


class Neighbours:
    """Those in a testimony's own square kilometre, and in the eight beside it."""

    def __init__(self, heard: Sequence[Testimony], devices: Devices) -> None:
        self._devices = devices
        self._photographers: dict[Square, set[str]] = defaultdict(set)
        self._proven: dict[tuple[Square, bool], list[Testimony]] = defaultdict(list)
        for each in heard:
            if not each.report:
                self._photographers[each.square].add(each.device)
            proven = self._proven[each.square, bool(each.report)]
            if devices[each.device].proven and len(proven) < MOST_WITNESSES:
                proven.append(each)

    def witnesses(self, of: Testimony) -> list[Testimony]:
        """Of the same kind, and independent of it."""
        near = (w for square in _around(of.square) for w in self._proven[square, bool(of.report)])
        return [w for w in near if self._devices[w.device].vouches_for(self._devices[of.device])]

    def photographers(self, of: Testimony) -> int:
        return len(set().union(*(self._photographers[square] for square in _around(of.square))))


class Docket(BaseModel):
    """By hour. As on the map, a device's newer photo of a cell replaces its older one."""

    hours: dict[int, dict[str, Testimony]] = {}
    scale: float = 1.0

    def add(self, hour: int, cell: int, testimony: Testimony, now: int) -> None:
        heard, testimony.late = self.hours.setdefault(hour, {}), hour <= now - STALE_AFTER_HOURS
        if len(heard) < (MOST_REPORTS if testimony.report else MOST_IN_ALL):
            heard[f"{testimony.device}/{cell}/{testimony.report}/{testimony.late}"] = testimony

    def judge(self, stations: dict[int, StationHour], devices: Devices, now: int) -> None:
        for hour in sorted(self.hours):
            if hour <= now - STALE_AFTER_HOURS and hour in stations and len(stations[hour].pm25):
                self._judge(list(self.hours.pop(hour).values()), stations[hour], devices)
            elif hour < now - LATE_HOURS:
                del self.hours[hour]

    def forget(self, gone: set[str]) -> None:
        kept = (
            (hour, {key: each for key, each in heard.items() if each.device not in gone})
            for hour, heard in self.hours.items()
        )
        self.hours = {hour: heard for hour, heard in kept if heard}

    def _judge(self, heard: list[Testimony], stations: StationHour, devices: Devices) -> None:
        word = word_at(stations, np.array([each.km for each in heard]))
        neighbours, findings = Neighbours(heard, devices), defaultdict(list)
        for said, air, nearest_km, labelled in zip(heard, *(w.tolist() for w in word), strict=True):
            witnesses = neighbours.witnesses(said)
            if said.report:
                finding = _of_report(said.report, air - stations.norm, witnesses)
            else:
                # Worth most if it is alone, and teaches the model or is far from any station.
                worth = MOST_POINTS if labelled else min(1 + nearest_km / KM_A_POINT, MOST_POINTS)
                points = math.ceil(worth / neighbours.photographers(said))
                finding = Finding(0.0, points if labelled else 0)
                if said.photo:
                    stated = PhotoEstimate(air=air, error=LABEL_ERROR if labelled else PRIOR_ERROR)
                    reference, device = _reference(stated, witnesses), devices[said.device]
                    log_odds = self._of_photo(said.photo, reference, device, stations.hour)
                    finding = Finding(log_odds, points if log_odds > 0 else 0)
            findings[said.device, said.late].append((bool(said.report), finding))
        for (code, late), found in findings.items():
            _settle(devices[code], found, late)

    def _of_photo(
        self, photo: PhotoEstimate, reference: PhotoEstimate, device: Device, hour: int
    ) -> float:
        variance, gap = (self.scale * photo.error) ** 2, photo.air - reference.air
        lasting = photo.lasting * variance + reference.error**2 * REFERENCE_LASTING
        passing = variance + reference.error**2 - lasting
        device.run, log_odds, surprise = device.run.see(gap, lasting, passing, hour)
        self.scale *= math.exp(math.copysign(SCALE_STEP, abs(surprise) - HALF_WITHIN))
        self.scale = min(max(self.scale, SCALES[0]), SCALES[1])
        return log_odds


def _reference(stated: PhotoEstimate, witnesses: Sequence[Testimony]) -> PhotoEstimate:
    """What the stations stated, drawn towards what proven neighbours saw."""
    if not (seen := [each.photo for each in witnesses if each.photo]):
        return stated
    # Photos share half their error, so many are little better than one.
    theirs = fmean(each.error**2 for each in seen) * (1 + 1 / len(seen)) / 2
    share = stated.error**2 / (stated.error**2 + theirs)
    air = stated.air + share * (median(each.air for each in seen) - stated.air)
    return PhotoEstimate(air=air, error=stated.error * math.sqrt(1 - share))


def _of_report(report: ReportType, above_norm: float, witnesses: Sequence[Testimony]) -> Finding:
    """Stations may miss a fire, and know nothing of a jam: witnesses then speak for it."""
    agree = {w.device for w in witnesses if w.report and direction(w.report) == direction(report)}
    if len(agree) >= WITNESSES:
        return Finding(REPORT_GAIN, 1)
    if not direction(report):
        return Finding(0.0, 0)
    # A liar's word is apt half the time.
    log_odds = math.log(2 * (MISHAPS + (1 - MISHAPS) * float(aptness(report, above_norm))))
    return Finding(log_odds * REPORT_GAIN / math.log(2), int(log_odds > 0))


def _settle(device: Device, found: list[tuple[bool, Finding]], late: bool) -> None:
    """One hour's findings, each with whether it is of a report."""
    by_photos = sum(each.log_odds for of_report, each in found if not of_report)
    by_reports = sum(each.log_odds for of_report, each in found if of_report)
    by_reports = min(by_reports, REPORT_GAIN, max(BY_REPORTS - device.reputation, 0))
    log_odds = min(max(by_photos + by_reports, -MOST_LOSS), MOST_GAIN)
    if late:  # it may win back what late words have lost, and no more
        log_odds = min(log_odds, device.lost_late)
        device.lost_late -= log_odds
    device.credit(log_odds)
    if not late and device.reputation >= NEWCOMER:
        device.points += max(each.points for _, each in found)


def _around(square: Square) -> list[Square]:
    return [(square[0] + east, square[1] + north) for east, north in product((-1, 0, 1), repeat=2)]
