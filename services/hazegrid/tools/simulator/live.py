"""Sends a city as its hours pass: never before a thing happens, nor faster than a given rate."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any, Protocol

from hazegrid.domain.region import Region
from hazegrid.domain.sun import sun_degrees
from hazegrid.tools.simulator.batches import batch
from hazegrid.tools.simulator.phones import Phones, Shot
from hazegrid.tools.simulator.setting import DAYLIGHT_DEGREES, Setting

LEAST_DAYLIGHT_HOURS = 3

Due = tuple[datetime, str, Callable[[], None]]  # when, what kind of message, and its sending


class Destination(Protocol):
    """Each method blocks until the message is taken."""

    def send_batch(self, body: bytes) -> None: ...

    def send_report(self, report: dict[str, Any]) -> None: ...

    def send_photo(self, shot: Shot) -> None: ...


class TimeIsUp(Exception):
    pass


class Timer:
    def __init__(self, seconds: float | None) -> None:
        self._end = time.monotonic() + (math.inf if seconds is None else seconds)

    def wait(self, seconds: float) -> None:
        """Raises `TimeIsUp` rather than wait past the end."""
        left = self._end - time.monotonic()
        time.sleep(max(min(seconds, left), 0))
        if left <= max(seconds, 0):
            raise TimeIsUp


def since_morning(region: Region, now: datetime) -> range:
    """The hours since the last sunrise that is a while past, so that night too has photos."""
    west, south, east, north = region.bbox
    middle, this_hour = ((south + north) / 2, (west + east) / 2), region.hour_of(now)

    def lit(hour: int) -> bool:
        return sun_degrees(region.start_of(hour), *middle) > DAYLIGHT_DEGREES

    day = range(this_hour - LEAST_DAYLIGHT_HOURS, this_hour - LEAST_DAYLIGHT_HOURS - 25, -1)
    return range(next((h for h in day if lit(h) and not lit(h - 1)), day[-1]), this_hour)


def send_live(
    city: Setting, phones: Phones, first: int, to: Destination, rate: float, timer: Timer
) -> Iterator[str]:
    """Yields the kind of each message once it is sent. Only the timer ends it."""
    turn = time.monotonic()
    for due, kind, send in _schedule(city, phones, first, to):
        timer.wait(max((due - datetime.now(UTC)).total_seconds(), turn - time.monotonic()))
        # Oversleeping is made up for, but a long wait earns no rush after it.
        turn = max(turn + 1 / rate, time.monotonic())
        send()
        yield kind


def _schedule(city: Setting, phones: Phones, first: int, to: Destination) -> Iterator[Due]:
    region = city.region

    def operator(hour: int, label: str, **records: Any) -> Due:
        body = batch(region, label, **records)
        return region.start_of(hour), "batches", partial(to.send_batch, body)

    yield operator(first, "stations", stations=city.stations(), pois=city.pois())
    for hour in count(first):
        yield operator(
            hour,
            f"live/{hour}",
            readings=city.readings(hour - 1),  # a mean is known once its hour is over
            weather=city.weather(hour),
            traffic=city.traffic(hour),
        )
        crowd: list[Due] = [
            (datetime.fromisoformat(report["time"]), "reports", partial(to.send_report, report))
            for report in phones.reports(hour)
        ]
        crowd += [(s.time, "photos", partial(to.send_photo, s)) for s in phones.photos(hour)]
        yield from sorted(crowd, key=lambda each: each[0])
