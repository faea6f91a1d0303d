"""Once an hour's readings are in, sets what each device said against stations and neighbours."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.crowd.devices import LIE, NEWCOMER, Devices
from hazegrid.crowd.stations import word_at
from hazegrid.domain.internal import Glimpse, StationHour
from hazegrid.domain.messages import LATE_HOURS, STALE_AFTER_HOURS
from hazegrid.domain.perception import aptness, direction
from hazegrid.domain.records import ReportType

LABEL_ERROR, PRIOR_ERROR = 0.1, 0.25  # on the log scale
NEIGHBOUR_KM = 2.0
WITNESSES = 2  # proven neighbours who bear a report out
MISHAPS = 0.05  # the share of an honest device's photos that look like lies
# Log odds in an hour. A name is lost faster than it is made, and a report is easy to get right.
MOST_LOSS, MOST_GAIN, REPORT_GAIN = 3.0, 0.6, 0.2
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

    def add(self, hour: int, cell: int, testimony: Testimony) -> None:
        if len(heard := self.hours.setdefault(hour, {})) < MOST_AN_HOUR:
            heard[f"{testimony.device}/{cell}/{testimony.report}"] = testimony

    def judge(self, stations: dict[int, StationHour], devices: Devices, now: int) -> None:
        for hour in sorted(self.hours):
            if hour <= now - STALE_AFTER_HOURS and hour in stations and len(stations[hour].pm25):
                _judge(list(self.hours.pop(hour).values()), stations[hour], devices)
            elif hour < now - LATE_HOURS:
                del self.hours[hour]

    def forget(self, gone: set[str]) -> None:
        kept = (
            (hour, {key: each for key, each in heard.items() if each.device not in gone})
            for hour, heard in self.hours.items()
        )
        self.hours = {hour: heard for hour, heard in kept if heard}


def _judge(heard: list[Testimony], stations: StationHour, devices: Devices) -> None:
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
            # Worth most where it teaches the model or is far from any station, and if it is alone.
            worth = MOST_POINTS if labelled else 1 + word.nearest_km[index] / KM_A_POINT
            points = math.ceil(min(worth, MOST_POINTS) / len(others))
            if testimony.photo:
                stated = Glimpse(air=air, error=LABEL_ERROR if labelled else PRIOR_ERROR)
                log_odds = _of_photo(testimony.photo, stated, witnesses)
                finding = Finding(log_odds, points * (log_odds > 0))
            else:
                finding = Finding(0.0, points if labelled else 0)
        findings[testimony.device].append(finding)
    for code, found in findings.items():
        device = devices[code]
        device.credit(min(max(sum(each.log_odds for each in found), -MOST_LOSS), MOST_GAIN))
        if device.reputation >= NEWCOMER:
            device.points += max(each.points for each in found)


def _of_photo(photo: Glimpse, stated: Glimpse, witnesses: Sequence[Testimony]) -> float:
    """The log of how much likelier it is from an honest device than from a liar."""
    air, variance = stated.air, stated.error**2
    if seen := [each.photo for each in witnesses if each.photo]:
        # Photos share half their error, so many are little better than one.
        theirs = np.mean([each.error**2 for each in seen]) * (1 + 1 / len(seen)) / 2
        share = float(variance / (variance + theirs))
        air += share * (float(np.median([each.air for each in seen])) - air)
        variance *= 1 - share
    honest = variance + photo.error**2
    lying = honest + LIE**2
    ratio = math.sqrt(lying / honest) * math.exp(
        (photo.air - air) ** 2 * (1 / lying - 1 / honest) / 2
    )
    return math.log((1 - MISHAPS) * ratio + MISHAPS)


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
