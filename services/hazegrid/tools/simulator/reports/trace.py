"""Generates a trace of crowd reports by PS-Sim's Algorithm 1, one day at a time."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.geostat.distances import distance_matrix
from hazegrid.tools.simulator.reports.parameters import DAYS, TIME_BINS, CrowdParameters, shares

DRAW_BITS = 40  # the precision of a weighted draw
MAX_PER_DAY = 20_000_000  # the most reports or events in a day, which is held in memory whole


class TraceDay(NamedTuple):
    """One date's reports, sorted by event, as arrays with one entry for each report.

    `event` and `source` (the sender) count from 1. `time_bin` indexes `TIME_BINS`, `reported` and
    `occurred` index the crowd's `types`, and `place` indexes its `places`.
    """

    date: date
    event: Array
    time_bin: Array
    source: Array
    reported: Array
    occurred: Array
    place: Array


class Trace:
    """A simulated run of reports. `lying` is the probability that a report gives a wrong type.

    Each participant draws a quota of reports, and meets it exactly with events that it can sense.
    """

    def __init__(
        self,
        crowd: CrowdParameters,
        participants: int,
        start: date,
        days: int,
        lying: float,
        seed: int,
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

        # A participant senses an event if the sensing circle touches the event's circle.
        km = np.array([place.km for place in crowd.places])
        self._senses = distance_matrix(km, km) <= crowd.event_radius_km + crowd.sensing_radius_km
        self._sensed = self._events @ self._senses.astype(float)  # by day and participant's place
        busy = rates * self._sensed.any(axis=0)
        self._homes = self._random.choice(len(rates), participants, p=busy / busy.sum())

        # Scale the weekly count to the run's length, and round at random so as to keep its mean.
        wanted = self._random.lognormal(crowd.mlog + np.log(days / 7), crowd.sdlog, participants)
        self.quotas = (wanted + self._random.random(participants)).astype(np.int64)
        events = self._events.sum(axis=1)
        if max(self.quotas.sum() * (events.max() / events.sum()), events.max()) > MAX_PER_DAY:
            raise UserError(f"a day would hold over {MAX_PER_DAY:,} reports or events")

    def days(self) -> Iterator[TraceDay]:
        """Yields each day's reports. Call it only once, since it advances the random generator."""
        random, crowd, types = self._random, self._crowd, self._crowd.types
        bin_shares = shares(crowd.time_bins, TIME_BINS)
        weights = (place.event_types or crowd.event_types for place in crowd.places)
        type_shares = np.array([shares(each, types) for each in weights])
        remaining, to_come, numbered = self.quotas.copy(), self._sensed.sum(axis=0), 0
        for today, counts, sensed in zip(self._dates, self._events, self._sensed, strict=True):
            places = np.repeat(np.arange(len(counts)), counts)
            bins = random.choice(len(TIME_BINS), len(places), p=bin_shares)
            kinds = _draw(type_shares, places, random)
            by_time = np.argsort(bins, kind="stable")

            # A report is equally likely to be of any event that its sender senses in the whole run.
            due = random.binomial(remaining, (sensed / np.maximum(to_come, 1))[self._homes])
            remaining, to_come = remaining - due, to_come - sensed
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
            yield TraceDay(
                today, numbers, bins[events], sources + 1, reported, occurred, places[events]
            )
            numbered += len(places)


def _draw(weights: Array, rows: Array, random: np.random.Generator) -> Array:
    """Draws a column for each entry of `rows`, with the probabilities in that row of `weights`."""
    totals = weights.cumsum(axis=1)
    ends = np.rint(totals / np.maximum(totals[:, -1:], 1e-300) * 2**DRAW_BITS).astype(np.int64)
    # Offset the rows so that one search serves them all. Integers keep the boundaries exact.
    ends += np.arange(len(weights))[:, None] << DRAW_BITS
    draws = (rows << DRAW_BITS) + random.integers(2**DRAW_BITS, size=len(rows))
    return np.asarray(np.searchsorted(ends.ravel(), draws, side="right") % weights.shape[1])
