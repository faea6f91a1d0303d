"""Turns groups of reports into public events, and into hourly observations for `grid`."""

from collections.abc import Iterator

from pydantic import BaseModel

from hazegrid.domain.records import ReportType
from hazegrid.domain.region import EVENT_HOURS, Region
from hazegrid.messages.grid import EventState
from hazegrid.messages.public import LATE_HOURS, Event
from hazegrid.pipeline.crowd.devices import Device, Devices
from hazegrid.pipeline.crowd.grouping import MIN_DEVICES, WINDOW_HOURS, Group, Grouping
from hazegrid.pipeline.crowd.reports import ByPlaceAndHour, LoggedReport, ReportLog, since

OVERRULING_ODDS, MIN_CONFIDENCE = 2, 0.01  # contrary reports with twice the odds can end an event
# The latest report that is accepted may join a group this old, which rests on older reports still.
OPEN_HOURS = LATE_HOURS + EVENT_HOURS - 1
KEPT_HOURS = OPEN_HOURS + WINDOW_HOURS

Key = tuple[int, int, ReportType]  # an hour, a place and a type


class ReportCounts(BaseModel):
    """A region's recent reports, and the events that they make."""

    log: ReportLog = ReportLog()
    groups: ByPlaceAndHour[Group] = {}
    events: dict[int, dict[str, Event]] = {}  # by first hour and id

    def recount(
        self, changed: list[LoggedReport], devices: Devices, region: Region, now: int
    ) -> tuple[list[Event], list[EventState]]:
        """Brings the events up to date after these reports were added to the log or removed.

        Returns the events that have changed, and the observations that may have.
        """
        grouping = Grouping(self.log, self.groups, devices, region, now - OPEN_HOURS)
        affected, gone = grouping.update(changed)
        observed = {key for group in affected + gone for key in _observed(group)}
        for group in affected:
            _weigh(group, *grouping.members(group), devices)
            observed.update(_observed(group))
            if not (group.opener.device or group.devices or any(group.hourly)):
                grouping.drop(group)  # it has no opener whose erasure would drop it
        opened = {(g.opener.hour, g.opener.place, g.opener.type) for g in affected + gone}
        events = (self._update_event(*key, region) for key in sorted(opened))
        return [*filter(None, events)], [self._observation(*key) for key in sorted(observed)]

    def starting_in(self, hours: range) -> list[Event]:
        return [event for hour in hours for event in self.events.get(hour, {}).values()]

    def forget_old(self, now: int) -> None:
        self.log.forget_before(oldest := now - KEPT_HOURS)
        self.groups = since(self.groups, oldest)
        self.events = {hour: events for hour, events in self.events.items() if hour >= oldest}

    def _update_event(
        self, hour: int, place: int, kind: ReportType, region: Region
    ) -> Event | None:
        """Returns the event that starts in this hour and place, if it has changed.

        If two groups open there, the surer stands for both, as only the place is published.
        """
        start, events = region.start_of(hour), self.events.pop(hour, {})
        before = event = events.pop(name := f"{start:%Y-%m-%dT%H:%MZ}/{place}/{kind}", None)
        if groups := [each for each in self._groups(hour, place, kind) if each.devices]:
            best = max(groups, key=lambda each: (each.confidence, each.devices))
            lat, lon = region.cells.centre(place)
            event = events[name] = Event(
                region=region.name,
                id=name,
                reported=kind,
                start=start,
                end=region.start_of(best.stop),
                cell=place,
                lat=round(lat, 6),
                lon=round(lon, 6),
                devices=best.devices,
                confidence=best.confidence,
                simulated=region.simulated,
            )
        elif before:
            event = before.model_copy(update={"devices": 0, "confidence": 0.0})
        if events:
            self.events[hour] = events
        return event if event != before else None

    def _observation(self, hour: int, place: int, kind: ReportType) -> EventState:
        confidences = (
            group.hourly[age]
            for age in range(EVENT_HOURS)
            for group in self._groups(hour - age, place, kind)
            if hour < group.stop
        )
        return EventState(hour=hour, cell=place, type=kind, confidence=max(confidences, default=0))

    def _groups(self, hour: int, place: int, kind: ReportType) -> list[Group]:
        return [g for g in self.groups.get(place, {}).get(hour, ()) if g.opener.type == kind]


def _observed(group: Group) -> Iterator[Key]:
    for hour, confidence in enumerate(group.hourly, group.opener.hour):
        if confidence:
            yield hour, group.opener.place, group.opener.type


def _weigh(
    group: Group, own: list[LoggedReport], contrary: list[LoggedReport], devices: Devices
) -> None:
    """Sets a group's number of devices and its confidences."""
    agree, differ = (_first_hours(reports, group.opener.hour) for reports in (own, contrary))

    def support(until: int) -> tuple[int, float]:
        sides = ([devices[c] for c, h in side.items() if h <= until] for side in (agree, differ))
        return _support(*sides)

    group.devices, group.confidence = support(group.stop)
    # An hour's estimate uses no later report, and an event fades unless another device renews it.
    group.hourly = [support(hour)[1] if hour in agree.values() else 0.0 for hour in group.hours]


def _first_hours(reports: list[LoggedReport], opened: int) -> dict[str, int]:
    """Returns the hour from which each device counts, by its code."""
    return {each.device: max(each.hour, opened) for each in sorted(reports, reverse=True)}


def _support(agree: list[Device], differ: list[Device]) -> tuple[int, float]:
    """Returns how many devices agree, and the chance that they are right.

    Both are 0 if too few devices agree, or if contrary reports overrule them.
    """
    odds, against = _odds(agree), _odds(differ)
    may_overrule = len(differ) >= MIN_DEVICES or any(each.proven for each in differ)
    if len(agree) < MIN_DEVICES or (may_overrule and against > OVERRULING_ODDS * odds):
        return 0, 0.0
    return len(agree), max(round(odds / (1 + odds + against), 2), MIN_CONFIDENCE)


def _odds(voters: list[Device]) -> float:
    """Sums the odds of being honest over the devices that made a report.

    One person can register many devices, so of the unproven ones only the best is counted.
    """
    unproven = max((each.odds for each in voters if not each.proven), default=0.0)
    return unproven + sum(each.odds for each in voters if each.proven)
