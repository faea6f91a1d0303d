"""PS-Sim's Algorithm 1, a day at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.reports.parameters import DAYS, TIME_BINS, Crowd, shares

MOST_A_DAY = 20_000_000  # reports or events: one day is held in memory


@dataclass(frozen=True)
class Day:
    """A date's reports, in order of event. All but `event` and `source` index lists of names."""

    date: date
    event: Array
    time_bin: Array
    source: Array
    reported: Array
    occurred: Array
    place: Array


class Trace:
    """Each participant has a quota, and meets it exactly with events that it can sense."""

    def __init__(
        self, crowd: Crowd, participants: int, start: date, days: int, lying: float, seed: int
    ) -> None:
        self._crowd, self._lying, self._random = crowd, lying, np.random.default_rng(seed)
        self._dates = [start + timedelta(day) for day in range(days)]
        if lying and len(crowd.types) < 2:
            raise UserError("lying needs at least two event types")

        rates = np.array([place.rate for place in crowd.places]) * len(TIME_BINS) * len(DAYS)
        weekdays = shares(crowd.days, DAYS)[[each.weekday() for each in self._dates]]
        self._events = self._random.poisson(np.outer(weekdays, rates))  # by day and place
        if not self._events.any():
            raise UserError("no event happens, so none can be reported; raise the rates or --days")

        # A participant senses an event when their two boundaries meet.
        km = np.array([place.km for place in crowd.places])
        apart = np.linalg.norm(km[:, None] - km, axis=2)
        self._senses = apart <= crowd.event_radius_km + crowd.sensing_radius_km
        self._sensed = self._events @ self._senses.astype(float)  # by day and participant's place
        busy = rates * self._sensed.any(axis=0)
        self._homes = self._random.choice(len(rates), participants, p=busy / busy.sum())

        # Scaling the weekly mean keeps the rate; rounding at random keeps it for short runs too.
        wanted = self._random.lognormal(crowd.mlog + np.log(days / 7), crowd.sdlog, participants)
        self.quotas = (wanted + self._random.random(participants)).astype(np.int64)
        events = self._events.sum(axis=1)
        if max(self.quotas.sum() * (events.max() / events.sum()), events.max()) > MOST_A_DAY:
            raise UserError(f"a day would hold over {MOST_A_DAY:,} reports or events")

    def days(self) -> Iterator[Day]:
        """Run it once: the random state moves on."""
        random, crowd, types = self._random, self._crowd, self._crowd.types
        bin_shares = shares(crowd.time_bins, TIME_BINS)
        type_shares = np.array(
            [shares(p.event_types or crowd.event_types, types) for p in crowd.places]
        )
        owed, to_come, numbered = self.quotas.copy(), self._sensed.sum(axis=0), 0
        for today, counts, sensed in zip(self._dates, self._events, self._sensed, strict=True):
            places = np.repeat(np.arange(len(counts)), counts)
            bins = random.choice(len(TIME_BINS), len(places), p=bin_shares)
            kinds = _draw(type_shares, places, random)
            by_time = np.argsort(bins, kind="stable")

            # Each report is as likely to be of any event that its sender will ever sense.
            due = random.binomial(owed, (sensed / np.maximum(to_come, 1))[self._homes])
            owed, to_come = owed - due, to_come - sensed
            sources = np.repeat(np.arange(len(due)), due)
            where = _draw(self._senses * counts, self._homes[sources], random)
            events = (counts.cumsum() - counts)[where] + random.integers(counts[where])
            ranks = by_time.argsort().astype(np.min_scalar_type(len(places)))[events]
            order = np.argsort(ranks, kind="stable")
            events, sources = events[order], sources[order]

            occurred = kinds[events]
            other = random.integers(1, max(len(types), 2), len(events))
            reported = (occurred + other * (random.random(len(events)) < self._lying)) % len(types)
            numbers = ranks[order].astype(np.int64) + numbered + 1
            yield Day(today, numbers, bins[events], sources + 1, reported, occurred, places[events])
            numbered += len(places)


def _draw(weights: Array, rows: Array, random: np.random.Generator) -> Array:
    """For each entry of `rows`, a column, by that row's weights."""
    totals = weights.cumsum(axis=1)
    ends = np.rint(totals / np.maximum(totals[:, -1:], 1e-300) * 2**40).astype(np.int64)
    # Laid end to end, the rows make one rising list; whole numbers keep their edges exact.
    ends += np.arange(len(weights))[:, None] << 40
    draws = (rows << 40) + random.integers(2**40, size=len(rows))
    return np.asarray(np.searchsorted(ends.ravel(), draws, side="right") % weights.shape[1])
