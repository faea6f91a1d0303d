"""Forecasts the regional level: for hours whose readings have yet to come, and for the next 48."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.forecasts import MAX_LEAD
from hazegrid.forecasting.baseline import FUTURE_HOURS, MAX_AGE, PAST_HOURS
from hazegrid.forecasting.places import RegionalForecast
from hazegrid.forecasting.predictors import WEATHER_PAST_HOURS
from hazegrid.forecasting.regional import LevelForecast, RegionalModel
from hazegrid.forecasting.series import DAYS_KEPT, ISSUE_LEADS, regional_level
from hazegrid.geostat.evidence import UsedStations
from hazegrid.messages.forecast import ForecastDue, RegionalLevel
from hazegrid.messages.learner import LearnerRelay
from hazegrid.pipeline.grid.quality.control import run_quality_control
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.state import GridState, LastForecast

# The hours between fits of the model, by how many hours of readings the region has at least.
REFIT_HOURS = {0: 6, 7 * 24: 24, HOURS_KEPT: 72}
BETWEEN_REVISIONS = timedelta(minutes=5)  # of one origin's forecast, unless a new hour has readings


def regional_levels(state: GridState, hour: int, used: UsedStations) -> tuple[float, RegionalLevel]:
    """Returns the regional level when a map's readings were taken, and that in the map's hour."""
    when_read = regional_level(used.pm25, used.weight)
    if not (age := int(used.age.min())):
        return when_read, RegionalLevel(level=when_read, spread=0)
    found = _forecast(state, hour - age, range(hour, hour + 1), known_by=hour)
    return when_read, RegionalLevel(level=found.levels[0], spread=found.spreads[0])


def is_forecast_due(state: GridState, time: datetime) -> bool:
    """Returns whether a tick with this time should issue a forecast, or revise the last one."""
    if not (last := state.last_forecast):
        return state.readings.newest(state.newest_hour) is not None
    if last.origin != state.open_hour - 1 or (state.tick.live and not last.live):
        return True
    # A replay that is resumed may already hold some of the next hour's records.
    if not (state.tick.live and state.forecast_is_outdated):
        return False
    has_waited = abs(time - last.time) >= BETWEEN_REVISIONS
    return has_waited or state.readings.newest(state.newest_hour) != last.newest


def forecast_when_due(state: GridState, anyway: bool = False) -> Iterator[LearnerRelay]:
    """Sends `forecast` the regional forecast, if it is due. Call it after a tick's maps."""
    origin, tick, last = state.open_hour - 1, state.tick, state.last_forecast
    run_quality_control(state, state.newest_hour)
    if not (is_forecast_due(state, tick.time) or (anyway and last)):
        return
    regional, revision = None, last.revision + 1 if last else 1
    if (newest := state.readings.newest(state.newest_hour)) is not None:
        found = _forecast(state, newest, range(origin, origin + MAX_LEAD + 1), state.newest_hour)
        regional = RegionalForecast(**found._asdict(), age=origin - newest)
    state.forecast_is_outdated = False
    state.last_forecast = LastForecast(
        origin=origin, newest=newest, revision=revision, time=tick.time, live=tick.live
    )
    due = ForecastDue(
        region=tick.region,
        settings=tick.settings,
        hour=origin,
        revision=revision,
        regional=regional,
        live=tick.live,
        few_cells=tick.cells is not None,
        clock_set_at=state.clock_set_at,
    )
    yield LearnerRelay(region=tick.region, message=due)


def _forecast(state: GridState, newest: int, hours: range, known_by: int) -> LevelForecast:
    """Forecasts some hours from the readings up to `newest`, and from the weather forecasts.

    Only the weather forecasts that had been issued by the end of the hour `known_by` count.
    """
    # Very old readings say no more than those of a few days ago. Whole days keep the time of day.
    start = newest + 24 * max(-(-(hours.start - newest - MAX_AGE) // 24), 0)
    covered = range(start - WEATHER_PAST_HOURS, max(hours.stop, start + MAX_LEAD + 1))
    if (expected := state.weather_forecasts.table(covered)) is not None:
        leads = (np.array(covered) - known_by).clip(0, ISSUE_LEADS - 1)
        expected = expected[np.arange(len(covered)), leads]
    observed = _observed(state, range(newest + 1 - PAST_HOURS, newest + 1))
    return _model(state).predict(observed, expected, start, (np.array(hours) - start).clip(0))


def _model(state: GridState) -> RegionalModel:
    """Returns the regional model, after fitting it to the closed hours if that is due."""
    period = max(
        hours for least, hours in REFIT_HOURS.items() if len(state.readings.means) >= least
    )
    due = state.open_hour - state.open_hour % period
    if due not in state.regional_models:
        # Live, the last hours' readings may be incomplete. They are a small part of the whole.
        stop = min(max(state.readings.means, default=0) + 1, state.open_hour)
        first = min([*state.older_hours.weeks, *state.readings.means, stop - 1])
        hours = range(max(first, stop - DAYS_KEPT * 24), stop)
        covered = range(hours.start - WEATHER_PAST_HOURS, hours.stop + FUTURE_HOURS)
        expected = state.weather_forecasts.table(covered)
        model = RegionalModel.fit(_observed(state, hours), expected, hours.start)
        state.regional_models = {due: model}
    return state.regional_models[due]


def _observed(state: GridState, hours: range) -> Array:
    """Returns [hour, one of `OBSERVED`], with NaN for an hour without usable readings."""
    table = state.older_hours.table(hours)
    rows = {h: m.qc.summary for h, m in state.readings.means.items() if m.qc and h in hours}
    if rows:
        table[np.array([*rows]) - hours.start] = [*rows.values()]
    return table
