"""Decides when the prior is fitted again, and gives `geostat` the stored errors to fit it to."""

from hazegrid.geostat.prior.fit import (
    ERROR_COLUMNS,
    RECENT_HOURS,
    LeaveOneOutErrors,
    PriorFit,
    PriorParameters,
)
from hazegrid.geostat.prior.land_use import cells_at, land_use_layers
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.state import GridState

REFIT_HOURS, FITS_KEPT = 6, 10  # this many fits cover every hour that can still be revised
TRAFFIC_HOURS = 24  # the land-use regression uses the mean traffic of this many hours


def prior_parameters(state: GridState, hour: int) -> PriorParameters:
    """Returns the prior's parameters for an hour, from the errors of earlier hours alone.

    Quality control must have run on those hours, as it stores the errors.
    """
    fits, first = state.prior_fits, hour - hour % REFIT_HOURS
    if first not in fits:
        for old in sorted(fits)[: 1 - FITS_KEPT]:
            del fits[old]
        fits[first] = fit = PriorFit.fit(errors := _errors(state, range(first - HOURS_KEPT, first)))
        cells = state.region.cells
        roads = state.traffic.amounts(range(first - TRAFFIC_HOURS, first), cells)
        if amounts := [*state.pois.amounts(cells), *roads]:
            km = state.stations.km(first, cells)
            fit.fit_land_use(errors, land_use_layers(amounts, cells), km, cells_at(km, cells))
    return PriorParameters(fits[first], _errors(state, range(hour - RECENT_HOURS, hour)))


def _errors(state: GridState, hours: range) -> LeaveOneOutErrors:
    shape = (len(state.stations.entries), ERROR_COLUMNS)
    return LeaveOneOutErrors.unpack(state.readings.table(hours, shape, lambda _, qc: qc.errors))
