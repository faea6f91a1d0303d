"""Turns reports into events, by counting them for each time bin, place and type of report.

This is the MapReduce step of the PS-Sim paper, done as a stream.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.domain.perception import direction
from hazegrid.domain.records import ReportType
from hazegrid.domain.region import Region
from hazegrid.messages.crowd import CrowdReport
from hazegrid.messages.grid import EventState
from hazegrid.messages.public import Event
from hazegrid.pipeline.crowd.devices import Device, Devices

MIN_DEVICES = 3  # that must agree to make an event
PLACE_KM = 1.0  # the side of the squares in which reports are counted together
# The most reports that a time bin takes: of one type at one place, and in total. The limits are
# doubled for proven devices, so that a flood of new devices cannot shut them out.
MAX_OF_A_TYPE, MAX_IN_A_BIN = 50, 20_000
OVERRULING_ODDS, MIN_CONFIDENCE = 2, 0.01  # contrary reports with twice the odds can end an event

Votes = dict[str, int]  # the hour of each device's report, by the device's code


class CountKey(NamedTuple):
    """The time bin and the place in which a report is counted."""

    bin: int  # the bin's first hour
    place: int  # the cell that stands for the square

    @classmethod
    def of(cls, report: CrowdReport, region: Region) -> "CountKey":
        hours = region.time_bin(region.hour_of(report.time))
        return cls(hours.start, region.cells.block(report.cell, PLACE_KM))


class TimeBin(BaseModel):
    """The reports of one time bin, and the events that they make."""

    places: dict[int, dict[ReportType, Votes]] = {}
    votes: int = 0  # the number of reports, over all places
    events: dict[str, Event] = {}  # by id
    sent: dict[str, bool] = {}  # the ids of events that `grid` has been sent, even if since ended


class ReportCounts(BaseModel):
    """A region's recent reports. A device has one vote for each time bin, place and type."""

    bins: dict[int, TimeBin] = {}  # by first hour

    def has(self, key: CountKey, report: CrowdReport) -> bool:
        """Returns whether the device has already made this type of report in this bin and place."""
        places = self.bins[key.bin].places if key.bin in self.bins else {}
        return report.device in places.get(key.place, {}).get(report.type, {})

    def add(self, key: CountKey, report: CrowdReport, hour: int, device: Device) -> None:
        """Counts a report.

        Raises `Refused` if its time bin is full, or has enough reports of this type at this place.
        """
        bin, factor = self.bins.setdefault(key.bin, TimeBin()), 1 + device.proven
        votes = bin.places.get(key.place, {}).get(report.type, {})
        if len(votes) >= factor * MAX_OF_A_TYPE or bin.votes >= factor * MAX_IN_A_BIN:
            raise Refused("limit", "This place has enough reports for now.")
        bin.places.setdefault(key.place, {})[report.type] = votes | {report.device: hour}
        bin.votes += 1

    def forget(self, codes: set[str]) -> list[CountKey]:
        """Removes these devices' reports, and returns the time bins and places to recount."""
        affected = []
        for first, bin in self.bins.items():
            for place, kinds in bin.places.items():
                for votes in kinds.values():
                    for code in codes.intersection(votes):
                        del votes[code]
                        bin.votes -= 1
                        affected.append(CountKey(first, place))
        return affected

    def drop_empty(self) -> None:
        """Removes empty counts, which would reveal where and what an erased device reported.

        Call this after `recount`, which needs the empty counts to withdraw their events.
        """
        for bin in self.bins.values():
            used = {at: {k: v for k, v in kinds.items() if v} for at, kinds in bin.places.items()}
            bin.places = {place: kinds for place, kinds in used.items() if kinds}
        self.bins = {first: bin for first, bin in self.bins.items() if bin.places or bin.sent}

    def forget_before(self, hour: int) -> None:
        self.bins = {first: bin for first, bin in self.bins.items() if first >= hour}

    def recount(
        self, key: CountKey, devices: Devices, region: Region
    ) -> Iterator[Event | EventState]:
        """Brings the events of one place and time bin up to date with the reports.

        Yields an `Event` for each event that has changed. For each event that has ever had enough
        reports, it also yields an `EventState` for every hour of the bin.
        """
        bin, hours = self.bins[key.bin], region.time_bin(key.bin)
        kinds, start = bin.places[key.place], region.start_of(key.bin)
        lat, lon = region.cells.centre(key.place)
        for kind, votes in kinds.items():
            count, confidence = _support(kind, kinds, hours.stop, devices)
            event = Event(
                region=region.name,
                id=f"{start:%Y-%m-%dT%H:%MZ}/{key.place}/{kind}",
                reported=kind,
                start=start,
                end=region.start_of(hours.stop),
                cell=key.place,
                lat=round(lat, 6),
                lon=round(lon, 6),
                devices=count,
                confidence=confidence,
                simulated=region.simulated,
            )
            before = bin.events.pop(event.id, None)
            if count:
                bin.events[event.id] = event
            if event != before and (count or before):
                yield event
            # An hour's estimate uses no later report, and an event fades unless it is renewed.
            hourly = [_support(kind, kinds, h, devices)[1] * (h in votes.values()) for h in hours]
            if any(hourly) or event.id in bin.sent:
                bin.sent[event.id] = True
                for hour, each in zip(hours, hourly, strict=True):
                    yield EventState(hour=hour, cell=key.place, type=kind, confidence=each)


def _support(
    kind: ReportType, kinds: dict[ReportType, Votes], until: int, devices: Devices
) -> tuple[int, float]:
    """Returns how many devices had reported `kind` by hour `until`, and the chance that it is true.

    Both are 0 if too few devices agree, or if contrary reports overrule them.
    """

    def voters(wanted: Iterable[ReportType]) -> list[Device]:
        codes = {code for each in wanted for code, hour in kinds[each].items() if hour <= until}
        return [devices[code] for code in sorted(codes) if not devices[code].discredited]

    agree, differ = voters([kind]), voters(k for k in kinds if direction(k) * direction(kind) < 0)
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
