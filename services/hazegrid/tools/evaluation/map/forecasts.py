"""Scores the forecasts of a replay against the readings that followed them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array, from_log
from hazegrid.domain.forecasts import MAX_LEAD
from hazegrid.domain.scales import ScaleName, scale_named
from hazegrid.forecasting.places import LEADS, PlaceForecasts
from hazegrid.forecasting.scores import ForecastScores
from hazegrid.messages.forecast import ForecastDue, ForecastInput
from hazegrid.messages.public import Message
from hazegrid.pipeline.forecast.service import Forecaster
from hazegrid.storage.store import Store
from hazegrid.tools.evaluation.map.folds import Fold, unhidden
from hazegrid.tools.evaluation.map.recording import Recording
from hazegrid.tools.evaluation.map.records import HourlyData
from hazegrid.tools.evaluation.map.replay import replay
from hazegrid.tools.evaluation.map.results import ForecastResults

LONE_DAYS = 120  # the most that a lone station's extra replay covers, to keep it short


class ForecastTotals(NamedTuple):
    """The summed scores of the forecasts from some origins."""

    scores: ForecastScores
    days: frozenset[date]  # the origins' local dates
    origins: int
    with_weather: int  # the origins whose forecast used a weather forecast

    def plus(self, other: Self) -> Self:
        return type(self)(
            self.scores + other.scores,
            self.days | other.days,
            self.origins + other.origins,
            self.with_weather + other.with_weather,
        )


class ScoredForecaster(Forecaster):
    """The real service, which scores each forecast in place of storing and publishing it.

    Only the scoring sees the fold's hidden readings. `totals` is None until one has been scored.
    """

    def __init__(self, store: Store, records: HourlyData, fold: Fold) -> None:
        super().__init__(store)
        sites = fold.scored.any(axis=0)
        truth = np.where(fold.scored, records.pm25, np.nan)[:, sites]
        self._truth = np.pad(truth, ((0, MAX_LEAD), (0, 0)), constant_values=np.nan)
        self._cells, self._days = records.sites.cells[sites], records.days
        self._first_hour, self._first_scored = records.hours.start, fold.first_scored
        self._last_estimates: Array | None = None
        self.totals: ForecastTotals | None = None

    def handle(self, message: ForecastInput) -> Iterator[Message]:
        if not isinstance(message, ForecastDue):
            yield from super().handle(message)
        elif issued := self.issue(message):
            self._score(message, issued.forecasts.only(issued.cells.searchsorted(self._cells)))

    def _score(self, due: ForecastDue, forecasts: PlaceForecasts) -> None:
        # The map of an hour with no readings is itself a forecast, so persistence must not use it.
        if not forecasts.regional.age:
            departures = forecasts.places.departure.astype(float)
            self._last_estimates = from_log(forecasts.regional.levels[0] + departures)
        row, now = due.hour - self._first_hour, self._last_estimates
        if row < self._first_scored or now is None:
            return
        if np.isfinite(truth := self._truth[row + LEADS]).any():
            scores = ForecastScores.of(
                forecasts, now, truth, scale_named(due.settings.scale).thresholds
            )
            day = frozenset([self._days[row].item()])
            one = ForecastTotals(scores, day, 1, int(forecasts.regional.with_weather))
            self.totals = self.totals.plus(one) if self.totals else one


def lone_station_totals(
    recording: Recording, records: HourlyData, store: Store
) -> ForecastTotals | None:
    """Scores a lone station's forecasts, in a replay of its last days that hides nothing.

    Its folds would not do, as a forecast cannot learn a day ahead from every second day.
    """
    last = slice(-24 * LONE_DAYS, None)
    hours = recording.hours[last]
    recording = replace(recording, hours=hours, hourly=recording.hourly[last])
    records = replace(records, hours=hours, readings=records.readings[last])
    if not (fold := unhidden(records)).scored.any():
        return None
    forecaster = ScoredForecaster(store, records, fold)
    replay(recording, fold, store, crowd=False, also=[forecaster])
    return forecaster.totals


def forecast_results(folds: Sequence[ForecastTotals], scale: ScaleName) -> ForecastResults | None:
    if not folds:
        return None
    total = reduce(ForecastTotals.plus, folds)
    return ForecastResults(
        first_day=min(total.days),
        last_day=max(total.days),
        days=len(total.days),
        with_weather=round(total.with_weather / total.origins, 3),
        leads=total.scores.lead_scores(),
        by_lead=total.scores.lead_scores((lead, lead) for lead in LEADS.tolist()),
        episodes=total.scores.episode_scores(scale_named(scale).thresholds),
    )
