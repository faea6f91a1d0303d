"""Once an hour's readings are in, sets what each device said against stations and neighbours."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.crowd.devices import NEWCOMER, Device, Devices
from hazegrid.crowd.likelihood import MISHAPS
from hazegrid.crowd.stations import word_at
from hazegrid.domain.internal import Glimpse, StationHour
from hazegrid.domain.messages import LATE_HOURS, STALE_AFTER_HOURS
from hazegrid.domain.perception import aptness, direction
from hazegrid.domain.records import ReportType

LABEL_ERROR, PRIOR_ERROR = 0.1, 0.25  # on the log scale
REFERENCE_LASTING = 0.6  # the share of their variance that the next hours repeat
NEIGHBOUR_KM = 2.0
WITNESSES = 2  # proven neighbours who bear a report out
# A photo model overstates its error, the more so with liars among its teachers. So errors are
# scaled until half of all photos lie within this many of them, as for a normal distribution.
HALF_WITHIN, SCALE_STEP, SCALES = 0.674, 0.004, (0.5, 1.5)
# Log odds in an hour. A name is lost faster than it is made, and a report is easy to get right.
MOST_LOSS, MOST_GAIN, REPORT_GAIN = 3.0, 0.6, 0.1
MOST_POINTS, KM_A_POINT = 5, 2.0
MOST_AN_HOUR = 5000


class Testimony(BaseModel):
    device: str
    km: tuple[float, float]
    report: ReportType | None = None
    photo: Glimpse | None = None  # neither, for a photo that no model could read


class Finding(NamedTuple):
    log_odds: float
    points: int


class Docket(BaseModel):
    """By hour. As on the map, a device's newer photo of a cell replaces its older one."""

    hours: dict[int, dict[str, Testimony]] = {}
    scale: float = 1.0

    def add(self, hour: int, cell: int, testimony: Testimony) -> None:
        if len(heard := self.hours.setdefault(hour, {})) < MOST_AN_HOUR:
            heard[f"{testimony.device}/{cell}/{testimony.report}"] = testimony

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
        km = np.array([each.km for each in heard])
        word, findings = word_at(stations, km), defaultdict(list)
        for index, testimony in enumerate(heard):
            device, air = devices[testimony.device], float(word.air[index])
            near = [heard[i] for i in np.flatnonzero(np.hypot(*(km - km[index]).T) <= NEIGHBOUR_KM)]
            witnesses = [each for each in near if devices[each.device].vouches_for(device)]
            if testimony.report:
                finding = _of_report(testimony.report, air - stations.norm, witnesses)
            else:
                labelled, others = word.labelled[index], {n.device for n in near if not n.report}
                # Worth most if it is alone, and teaches the model or is far from any station.
                worth = MOST_POINTS if labelled else 1 + word.nearest_km[index] / KM_A_POINT
                points = math.ceil(min(worth, MOST_POINTS) / len(others))
                if testimony.photo:
                    stated = Glimpse(air=air, error=LABEL_ERROR if labelled else PRIOR_ERROR)
                    log_odds = self._of_photo(
                        testimony.photo, _reference(stated, witnesses), device, stations.hour
                    )
                    finding = Finding(log_odds, points * (log_odds > 0))
                else:
                    finding = Finding(0.0, points if labelled else 0)
            findings[testimony.device].append(finding)
        for code, found in findings.items():
            device = devices[code]
            device.credit(min(max(sum(each.log_odds for each in found), -MOST_LOSS), MOST_GAIN))
            if device.reputation >= NEWCOMER:
                device.points += max(each.points for each in found)

    def _of_photo(self, photo: Glimpse, reference: Glimpse, device: Device, hour: int) -> float:
        variance, gap = (self.scale * photo.error) ** 2, photo.air - reference.air
        lasting = photo.lasting * variance + reference.error**2 * REFERENCE_LASTING
        passing = variance + reference.error**2 - lasting
        device.run, log_odds, surprise = device.run.see(gap, lasting, passing, hour)
        self.scale *= math.exp(math.copysign(SCALE_STEP, abs(surprise) - HALF_WITHIN))
        self.scale = min(max(self.scale, SCALES[0]), SCALES[1])
        return log_odds


def _reference(stated: Glimpse, witnesses: Sequence[Testimony]) -> Glimpse:
    """What the stations stated, drawn towards what proven neighbours saw."""
    if not (seen := [each.photo for each in witnesses if each.photo]):
        return stated
    # Photos share half their error, so many are little better than one.
    theirs = fmean(each.error**2 for each in seen) * (1 + 1 / len(seen)) / 2
    share = stated.error**2 / (stated.error**2 + theirs)
    air = stated.air + share * (median(each.air for each in seen) - stated.air)
    return Glimpse(air=air, error=stated.error * math.sqrt(1 - share))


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
