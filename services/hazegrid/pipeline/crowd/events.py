"""PS-Sim's MapReduce, as a stream: reports are keyed by time bin, place and type, and counted."""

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

LEAST_DEVICES = 3
PLACE_KM = 1.0
# Proven devices have twice the room, so that a flood of new ones cannot shut them out.
MOST_OF_A_KIND = 50  # at one place, in a bin
MOST_IN_A_BIN = 20_000

Votes = dict[str, int]  # each device's hour


class Where(NamedTuple):
    bin: int  # its first hour
    place: int  # a cell

    @classmethod
    def of(cls, claim: CrowdReport, region: Region) -> "Where":
        hours = region.time_bin(region.hour_of(claim.time))
        return cls(hours.start, region.cells.block(claim.cell, PLACE_KM))


class Bin(BaseModel):
    places: dict[int, dict[ReportType, Votes]] = {}
    votes: int = 0
    events: dict[str, Event] = {}
    signed: dict[str, bool] = {}  # those that have ever stood, in any hour


class Tallies(BaseModel):
    bins: dict[int, Bin] = {}

    def has(self, where: Where, claim: CrowdReport) -> bool:
        places = self.bins[where.bin].places if where.bin in self.bins else {}
        return claim.device in places.get(where.place, {}).get(claim.type, {})

    def add(self, where: Where, claim: CrowdReport, hour: int, device: Device) -> None:
        """Raises `Refused`."""
        bin, room = self.bins.setdefault(where.bin, Bin()), 1 + device.proven
        votes = bin.places.get(where.place, {}).get(claim.type, {})
        if len(votes) >= room * MOST_OF_A_KIND or bin.votes >= room * MOST_IN_A_BIN:
            raise Refused("limit", "This place has enough reports for now.")
        bin.places.setdefault(where.place, {})[claim.type] = votes | {claim.device: hour}
        bin.votes += 1

    def forget(self, gone: set[str]) -> list[Where]:
        """Returns the places to count again."""
        touched = []
        for first, bin in self.bins.items():
            for place, kinds in bin.places.items():
                for votes in kinds.values():
                    for code in gone.intersection(votes):
                        del votes[code]
                        bin.votes -= 1
                        touched.append(Where(first, place))
        return touched

    def drop_empty(self) -> None:
        """After the recount. An empty tally would still tell where and what a device reported."""
        for bin in self.bins.values():
            voted = (
                (at, {k: v for k, v in kinds.items() if v}) for at, kinds in bin.places.items()
            )
            bin.places = {place: kinds for place, kinds in voted if kinds}
        self.bins = {first: bin for first, bin in self.bins.items() if bin.places or bin.signed}

    def forget_before(self, hour: int) -> None:
        self.bins = {first: bin for first, bin in self.bins.items() if first >= hour}

    def recount(
        self, where: Where, devices: Devices, region: Region
    ) -> Iterator[Event | EventState]:
        """Each of the place's events that has changed, and how it stood hour by hour."""
        bin, hours = self.bins[where.bin], region.time_bin(where.bin)
        kinds, start = bin.places[where.place], region.start_of(where.bin)
        lat, lon = region.cells.centre(where.place)
        for kind, votes in kinds.items():
            count, confidence = _weigh(kind, kinds, hours.stop, devices)
            key = f"{start:%Y-%m-%dT%H:%MZ}/{where.place}/{kind}"
            event = Event(
                region=region.name,
                id=key,
                reported=kind,
                start=start,
                end=region.start_of(hours.stop),
                cell=where.place,
                lat=round(lat, 6),
                lon=round(lon, 6),
                devices=count,
                confidence=confidence,
                simulated=region.simulated,
            )
            before = bin.events.pop(key, None)
            if count:
                bin.events[key] = event
            if event != before and (count or before):
                yield event
            # An hour's estimate uses no later report, and an event fades unless it is renewed.
            sure = [_weigh(kind, kinds, h, devices)[1] * (h in votes.values()) for h in hours]
            if any(sure):
                bin.signed[key] = True
            for hour, each in zip(hours, sure, strict=True) if key in bin.signed else ():
                yield EventState(hour=hour, cell=where.place, type=kind, confidence=each)


def _weigh(
    kind: ReportType, kinds: dict[ReportType, Votes], until: int, devices: Devices
) -> tuple[int, float]:
    """How many agree, and how likely they are to be right; or zeros, if that is no event."""

    def voters(wanted: Iterable[ReportType]) -> list[Device]:
        codes = {code for each in wanted for code, hour in kinds[each].items() if hour <= until}
        return [devices[code] for code in sorted(codes) if not devices[code].discredited]

    agree = voters([kind])
    differ = voters(each for each in kinds if direction(each) * direction(kind) < 0)
    odds, against = _odds(agree), _odds(differ)
    may_overrule = len(differ) >= LEAST_DEVICES or any(each.proven for each in differ)
    if len(agree) < LEAST_DEVICES or (may_overrule and against > 2 * odds):
        return 0, 0.0
    return len(agree), max(round(odds / (1 + odds + against), 2), 0.01)


def _odds(voters: list[Device]) -> float:
    """Anyone can register many devices, so the unproven ones count as the best of them."""
    unproven = max((each.odds for each in voters if not each.proven), default=0.0)
    return unproven + sum(each.odds for each in voters if each.proven)
