"""Rules that say whether a station needs a maintenance visit, how urgently, and why."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hazegrid.domain.status import StationStatus

MIN_HOURS = 24  # of data, before uptime or the probability of working is judged
MAX_REASONS = 2
LONG_SILENCE_HOURS = 48  # a station that sends daily means may be silent for this long
# The thresholds beyond which a station may need a visit.
MIN_UPTIME, MIN_WORKS, MAX_FLAGGED_SHARE, MAX_FLAGGED_HOURS = 0.75, 0.5, 0.05, 3
MIN_AGREEMENT, MAX_GAIN, MAX_DRIFT, MAX_NOISE, MAX_HUMIDITY_RESPONSE = 0.3, 2.5, 0.1, 0.5, 3
SMALL_NOISE = 0.1  # where all changes are smaller than this, a low agreement means little

VisitReason = Literal[
    "muted", "silent", "uptime", "flagged", "often-flagged", "broken",
    "agreement", "gain", "drift", "noise", "humidity",
]  # fmt: skip
Finding = tuple[float, str, VisitReason]  # an urgency, and a reason in English and as a code


class VisitNeed(NamedTuple):
    urgency: float  # from 0 to 1; if no visit is needed, it is negative and serves only to rank
    words: str | None
    reasons: list[VisitReason]


def visit_need(station: StationStatus, silent_hours: int | None) -> VisitNeed:
    """Returns how urgently a station needs a visit, and why.

    `silent_hours` is the age of the station's last reading, or None if it has never sent one.
    """
    if station.status == "retired":
        return VisitNeed(-3, None, [])
    if found := sorted([*_absences(station, silent_hours), *_faults(station)], reverse=True):
        urgencies, words, reasons = zip(*found[:MAX_REASONS], strict=True)
        return VisitNeed(urgencies[0], " ".join(words), [*reasons])
    # A disputed reading may be real smoke, so alone it is no reason for a visit.
    return VisitNeed(-0.5 if station.disputed else -1 - (station.works or 0), None, [])


def _absences(station: StationStatus, hours: int | None) -> Iterator[Finding]:
    """Yields an urgency and a reason for each way in which a station's readings are missing."""
    is_daily = any(each.flag == "not-hourly" for each in station.flagged_hours)
    if station.status == "muted":
        yield 0.2, "An operator has muted it.", "muted"
    if is_daily and hours is not None and hours <= LONG_SILENCE_HOURS:
        return
    if station.flag == "silent" and hours is None:
        yield 0.7, "It has never sent a reading.", "silent"
    elif station.flag == "silent" and hours is not None:
        span = f"{hours} hours" if hours < LONG_SILENCE_HOURS else f"{hours // 24} days"
        urgency = 0.5 + 0.3 * min(hours / LONG_SILENCE_HOURS, 1)
        yield urgency, f"It has sent nothing for {span}.", "silent"
    elif (uptime := station.uptime) and uptime < MIN_UPTIME and station.hours / uptime >= MIN_HOURS:
        yield 0.5 * (1 - uptime), f"It reported in only {uptime:.0%} of the hours.", "uptime"


def _faults(station: StationStatus) -> Iterator[Finding]:
    """Yields an urgency and a reason for each sign that a station's readings are wrong."""
    flagged = [each for each in station.flagged_hours if each.flag != "muted"]
    share = (total := sum(each.hours for each in flagged)) / max(station.hours, 1)
    if latest := next((each for each in flagged if each.flag == station.flag), None):
        yield 0.5 + 0.5 * share, f"It is left out of the map for {latest.cause}.", "flagged"
    elif share >= MAX_FLAGGED_SHARE and total >= MAX_FLAGGED_HOURS:
        words = f"{share:.0%} of its hours were left out, most for {flagged[0].cause}."
        yield 0.3 + 0.5 * share, words, "often-flagged"
    # A new sensor has yet to show that it works, which is no sign of a fault.
    if station.works is not None and station.works < MIN_WORKS and station.hours >= MIN_HOURS:
        yield 0.95 - 0.6 * station.works, "It is more likely broken than working.", "broken"
    agreement, noise = station.agreement, station.noise or 0
    if agreement is not None and agreement < MIN_AGREEMENT and noise >= SMALL_NOISE:
        yield 0.45 - 0.15 * agreement, "It does not follow its neighbours' changes.", "agreement"
    # Working optical sensors often read up to twice the true value, and are corrected for it.
    if (gain := station.gain) and not 1 / MAX_GAIN < gain < MAX_GAIN:
        urgency = 0.3 + min(abs(math.log(gain)) / 10, 0.2)
        yield urgency, f"It reads {gain:.2g} times the air's value.", "gain"
    if (drift := station.drift) and abs(drift) >= MAX_DRIFT:
        way = "rising" if drift > 0 else "falling"
        urgency = 0.3 + min(abs(drift) / 2, 0.2)
        yield urgency, f"Its gain is {way} by {abs(drift):.0%} a week.", "drift"
    if noise >= MAX_NOISE:
        yield 0.2 + min(noise / 5, 0.2), f"It is usually {noise:.0%} off its neighbours.", "noise"
    if (response := station.humidity_response) and response >= MAX_HUMIDITY_RESPONSE:
        yield 0.25, f"It reads {response:.1f} times higher in humid air.", "humidity"
