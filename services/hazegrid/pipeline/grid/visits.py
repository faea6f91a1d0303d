"""Whether a station needs a visit, how badly, and why."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from hazegrid.domain.status import StationStatus

LEAST_HOURS = 24  # with a reading or without, before uptime is judged
REASONS_GIVEN = 2
USUAL_GAIN = 2.5


class Need(NamedTuple):
    urgency: float  # 0 to 1 if it needs a visit, and below 0 if not
    reason: str | None


def need_of(station: StationStatus, silent_hours: int | None) -> Need:
    """`silent_hours` have passed since its last reading, if it has ever sent one."""
    if station.status == "retired":
        return Need(-3, None)
    if found := sorted([*_absences(station, silent_hours), *_faults(station)], reverse=True):
        return Need(found[0][0], " ".join(reason for _, reason in found[:REASONS_GIVEN]))
    # A disputed reading may be real smoke, so alone it is no reason for a visit.
    return Need(-0.5 if station.disputed else -1 - (station.works or 0), None)


def _absences(station: StationStatus, silent_hours: int | None) -> Iterator[tuple[float, str]]:
    uptime = station.uptime
    is_daily = any(each.flag == "not-hourly" for each in station.flagged_hours)
    if station.status == "muted":
        yield 0.2, "An operator has muted it."
    if is_daily and silent_hours is not None and silent_hours <= 48:
        return  # its gaps are explained
    if station.flag == "silent" and silent_hours is None:
        yield 0.7, "It has never sent a reading."
    elif station.flag == "silent" and silent_hours is not None:
        span = f"{silent_hours} hours" if silent_hours < 48 else f"{silent_hours // 24} days"
        yield 0.5 + 0.3 * min(silent_hours / 48, 1), f"It has sent nothing for {span}."
    elif uptime and uptime < 0.75 and station.hours / uptime >= LEAST_HOURS:
        yield 0.5 * (1 - uptime), f"It reported in only {uptime:.0%} of the hours."


def _faults(station: StationStatus) -> Iterator[tuple[float, str]]:
    flagged = [each for each in station.flagged_hours if each.flag != "muted"]
    total = sum(each.hours for each in flagged)
    share = total / max(station.hours, 1)
    if latest := next((each for each in flagged if each.flag == station.flag), None):
        yield 0.5 + 0.5 * share, f"It is left out of the map for {latest.cause}."
    elif share >= 0.05 and total >= 3:
        yield (
            0.3 + 0.5 * share,
            f"{share:.0%} of its hours were left out, most for {flagged[0].cause}.",
        )
    # A new sensor has yet to earn its record, which is no sign of a fault.
    if station.works is not None and station.works < 0.5 and station.hours >= LEAST_HOURS:
        yield 0.95 - 0.6 * station.works, "It is more likely broken than working."
    # Where all moves are small, a low correlation says little.
    if station.agreement is not None and station.agreement < 0.3 and (station.noise or 0) >= 0.1:
        yield 0.45 - 0.15 * station.agreement, "It does not follow its neighbours' changes."
    # Sound optical sensors often read up to twice the air's value, and are corrected for it.
    if (gain := station.gain) and not 1 / USUAL_GAIN < gain < USUAL_GAIN:
        excess = min(abs(math.log(gain)) / 10, 0.2)
        yield 0.3 + excess, f"It reads {gain:.2g} times the air's value."
    if (drift := station.drift) and abs(drift) >= 0.1:
        way = "rising" if drift > 0 else "falling"
        yield 0.3 + min(abs(drift) / 2, 0.2), f"Its gain is {way} by {abs(drift):.0%} a week."
    if (noise := station.noise) and noise >= 0.5:
        yield 0.2 + min(noise / 5, 0.2), f"It is usually {noise:.0%} off its neighbours."
    if (response := station.humidity_response) and response >= 3:
        yield 0.25, f"It reads {response:.1f} times higher in humid air."
