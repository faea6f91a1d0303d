"""Decides when the prior is fitted again, and gives `geostat` the stored errors to fit it to."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.prior.fit import (
    ERROR_COLUMNS,
    RECENT_HOURS,
    ROUGHNESS,
    SHORT_TERM_HOURS,
    LeaveOneOutErrors,
    PriorFit,
    PriorParameters,
)
from hazegrid.geostat.prior.land_use import cells_at, land_use_layers
from hazegrid.geostat.prior.model import PriorBuilder
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.state import GridState

REFIT_HOURS, FITS_KEPT = 6, 10  # this many fits cover every hour that can still be revised
TRAFFIC_HOURS = 24  # the land-use regression uses the mean traffic of this many hours
# A large network is fitted to fewer hours, down to a limit, so that it uses about this many errors.
FITTED_ERRORS, MIN_FITTED_HOURS = 40_000, 72


def prior_builder(state: GridState, hour: int, wind: Array) -> PriorBuilder:
    """Returns the builder of priors whose newest readings are of `hour`.

    Its parameters come from the errors of earlier hours alone. Quality control must have run on
    those hours, as it stores the errors.
    """
    fit, recent = _fit(state, hour - hour % REFIT_HOURS), range(hour - RECENT_HOURS, hour)
    results = [means and means.qc for means in map(state.readings.means.get, recent)]
    count = len(state.stations.entries)

    def parameters() -> PriorParameters:
        roughness = state.readings.table(recent, (count,), lambda _, qc: qc.errors[:, ROUGHNESS])
        return PriorParameters(fit, roughness, _errors(state, recent[-SHORT_TERM_HOURS:]))

    return state.last_prior_builder.get(
        [fit, *results],
        (count, wind.tobytes()),
        lambda: PriorBuilder(wind, parameters(), state.region.cells),
    )


def _fit(state: GridState, first: int) -> PriorFit:
    """Returns the long-term fit that serves the hours from `first` on."""
    if first in (fits := state.prior_fits):
        return fits[first]
    for old in sorted(fits)[: 1 - FITS_KEPT]:
        del fits[old]
    # Stations that were added later are not counted, or the fit would depend on when it is made.
    earlier = (means for hour, means in state.readings.means.items() if hour < first)
    count = max((len(means.stations) for means in earlier), default=1)
    hours = min(max(FITTED_ERRORS // count, MIN_FITTED_HOURS), HOURS_KEPT)
    fits[first] = fit = PriorFit.fit(errors := _errors(state, range(first - hours, first)))
    cells = state.region.cells
    roads = state.traffic.amounts(range(first - TRAFFIC_HOURS, first), cells)
    if amounts := [*state.pois.amounts(cells), *roads]:
        km = state.stations.km(first, cells)
        fit.fit_land_use(errors, land_use_layers(amounts, cells), km, cells_at(km, cells))
    return fit


def _errors(state: GridState, hours: range) -> LeaveOneOutErrors:
    shape = (len(state.stations.entries), ERROR_COLUMNS)
    table = state.readings.table(hours, shape, lambda _, qc: qc.errors, np.float32)
    return LeaveOneOutErrors.unpack(table)
