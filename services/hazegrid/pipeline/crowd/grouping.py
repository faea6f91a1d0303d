"""Groups reports of one type by distance and a sliding window of time.

Reports are read in time order. One **opens** a group if it completes three devices within the
radius and the window. The group then takes all reports within the radius of its opener until it
closes, and none of those can help to open another meanwhile. So a burst makes one group, which
keeps its opener as more reports come.

A report that arrives late, or is erased, changes the groups to what they would have been.
"""

import heapq
import math
from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel

from hazegrid.domain.perception import direction
from hazegrid.domain.region import EVENT_HOURS, Region
from hazegrid.pipeline.crowd.devices import Devices
from hazegrid.pipeline.crowd.reports import (
    HOUR_SECONDS,
    PLACE_KM,
    ByPlaceAndHour,
    LoggedReport,
    ReportLog,
    around,
    remove,
)

MIN_DEVICES = 3  # that must agree to make an event
WINDOW_HOURS = EVENT_HOURS - 1  # so a group is open for a whole window, however late in its hour
WINDOW_SECONDS = WINDOW_HOURS * HOUR_SECONDS
ROUNDING_KM = 0.001  # blurred positions are often exactly one radius apart
# A group that opens or goes can do the same to later groups beside it, and those to others. Such a
# chain is followed for this many reports, for each report that changed. Only a flood has more.
MAX_KNOCK_ON = 2000


class Group(BaseModel):
    """The reports around one that opened an event, with what they add up to."""

    opener: LoggedReport  # with no device if release 0.1.0 made the group, from a time bin
    stop: int  # the first hour in which it is closed
    devices: int = 0  # 0 if it is overruled
    confidence: float = 0.0
    hourly: list[float] = []  # its confidence in each hour from the opener's, for `grid`

    @property
    def hours(self) -> range:
        return range(self.opener.hour, self.stop)

    @property
    def seconds(self) -> range:
        """The times of the reports that it can take."""
        return range(self.opener.second - WINDOW_SECONDS + 1, self.stop * HOUR_SECONDS)


@dataclass
class Grouping:
    """Keeps `groups` in step with `log`."""

    log: ReportLog
    groups: ByPlaceAndHour[Group]  # by their openers' places and hours
    devices: Devices
    region: Region
    oldest: int  # groups of earlier hours stay as they are, as some of their reports have expired

    @cached_property
    def radius(self) -> float:
        """The distance in km within which reports agree. It spans a cell, and the blurring."""
        blurring = math.sqrt(2) * self.region.cell_km / self.region.blur_parts
        return max(PLACE_KM, self.region.cell_km, blurring) + ROUNDING_KM

    def update(self, changed: list[LoggedReport]) -> tuple[list[Group], list[Group]]:
        """Regroups after these reports were added or removed.

        Returns the groups whose reports may have changed, and the groups that have gone.
        """
        queued: set[LoggedReport] = set()
        for each in changed:
            queued.update([each], self._alike(each, self.radius, each.second + WINDOW_SECONDS))
        queue, flipped = sorted(queued), []
        limit = len(queue) + MAX_KNOCK_ON * len(changed)
        while queue:  # in time order, so each report is decided once, after all that it rests on
            if (group := self._decide(heapq.heappop(queue))) and group.opener.hour >= self.oldest:
                flipped.append(group)
                if len(queued) < limit:
                    for each in self._alike(group.opener, 2 * self.radius, group.seconds.stop):
                        if each > group.opener and each not in queued:
                            queued.add(each)
                            heapq.heappush(queue, each)
        gone = [group for group in flipped if self._opened_by(group.opener) is not group]
        return self._affected(changed, flipped), gone

    def members(self, group: Group) -> tuple[list[LoggedReport], list[LoggedReport]]:
        """Returns a group's own reports, and the reports there that contradict them."""
        opener, rivals = group.opener, self._open_before(group.opener)
        near = self.log.near(opener, self.radius, group.seconds, self.region)
        own = [each for each in near if each.type == opener.type and not self._taken(each, rivals)]
        return self._credible(own), self._credible(e for e in near if _contrary(e, opener))

    def drop(self, group: Group) -> None:
        remove(self.groups, group.opener.place, group.opener.hour, group)

    def _decide(self, report: LoggedReport) -> Group | None:
        """Opens or drops a report's group if that is due, and then returns the group."""
        group, opens = self._opened_by(report), report in self.log
        if opens and report.hour < self.oldest:
            return None
        opens = opens and self._opens(report)
        if group and not opens:
            self.drop(group)
            return group
        if opens and not group:
            group = Group(opener=report, stop=report.hour + EVENT_HOURS)
            groups = self.groups.setdefault(report.place, {}).setdefault(report.hour, [])
            insort(groups, group, key=lambda each: each.opener)
            return group
        return None

    def _opens(self, report: LoggedReport) -> bool:
        rivals = self._open_before(report)
        if self._taken(report, rivals) or self.devices[report.device].discredited:
            return False
        window = range(report.second - WINDOW_SECONDS + 1, report.second + 1)
        near = self.log.near(report, self.radius, window, self.region)
        free = (each for each in near if each.type == report.type and not self._taken(each, rivals))
        return len({each.device for each in self._credible(free)}) >= MIN_DEVICES

    def _open_before(self, report: LoggedReport) -> list[Group]:
        """Returns the groups of a report's type that are open at its time, and may overlap it."""
        hours = range(report.hour - EVENT_HOURS + 1, report.hour + 1)
        near = around(self.groups, report, 2 * self.radius, hours, self.region)
        alike = (group for group in near if group.opener.type == report.type)
        return [group for group in alike if group.opener < report and report.hour < group.stop]

    def _taken(self, report: LoggedReport, groups: list[Group]) -> bool:
        return any(g.opener.km_to(report) <= self.radius and report.hour < g.stop for g in groups)

    def _affected(self, changed: list[LoggedReport], flipped: list[Group]) -> list[Group]:
        """Returns the groups that may have gained or lost a report, or a contrary one."""
        found = {}
        causes = [(each, self.radius) for each in changed]
        for cause, km in causes + [(group.opener, 2 * self.radius) for group in flipped]:
            hours = range(max(cause.hour - EVENT_HOURS + 1, self.oldest), cause.hour + EVENT_HOURS)
            for group in around(self.groups, cause, km, hours, self.region):
                related = cause.type == group.opener.type or _contrary(cause, group.opener)
                if related and cause.km_to(group.opener) <= km and cause.hour < group.stop:
                    found[group.opener] = group
        return [found[opener] for opener in sorted(found)]

    def _alike(self, report: LoggedReport, km: float, stop: int) -> list[LoggedReport]:
        """Returns the reports of the same type within `km`, from this one's time until `stop`."""
        near = self.log.near(report, km, range(report.second, stop), self.region)
        return [each for each in near if each.type == report.type]

    def _opened_by(self, report: LoggedReport) -> Group | None:
        groups = self.groups.get(report.place, {}).get(report.hour, ())
        return next((group for group in groups if group.opener == report), None)

    def _credible(self, reports: Iterable[LoggedReport]) -> list[LoggedReport]:
        return [each for each in reports if not self.devices[each.device].discredited]


def _contrary(one: LoggedReport, other: LoggedReport) -> bool:
    return direction(one.type) * direction(other.type) < 0
