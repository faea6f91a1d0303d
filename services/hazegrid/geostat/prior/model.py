"""Computes the spatial prior for one hour, from its readings and the region's fitted parameters."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.geostat.evidence import UsedStations
from hazegrid.geostat.kriging import (
    Kriging,
    KrigingSolution,
    Observations,
    as_float32,
    dot,
    from_sqrt,
)
from hazegrid.geostat.lags import Lags
from hazegrid.geostat.patches import Block, patches_of
from hazegrid.geostat.prior.fit import (
    ERROR_COLUMNS,
    NUGGETS,
    ROUGHNESS,
    PriorParameters,
    station_nuggets,
)
from hazegrid.geostat.prior.land_use import cells_at
from hazegrid.geostat.prior.plumes import plumes
from hazegrid.geostat.prior.terms import CorrectionTerms

# The correction terms, and land use, may each change the square root by about this share at most.
MAX_CORRECTION = 0.25
# Kriging undershoots beside a peak, so its estimate is kept above this share of the lowest
# station's square root.
MIN_SHARE = 0.85
MAX_SHARE = 1.1  # before land use, the prior is at most this times the highest reading
MIN_STATIONS, MIN_WEIGHT = 3, 0.15  # a reading with less weight, such as a plume's, is not fitted
MAX_ROUGHNESS = 3
PRIORS_KEPT = 3
MIDDLE_NUGGET = len(NUGGETS) // 2
# All the nuggets are tried on about this many readings an hour. In a large network, each patch
# therefore takes its turn only in some hours.
TRIAL_READINGS = 64


class PriorEstimate(NamedTuple):
    """The prior at a block's places, as [patch, place], with the parts that it was made from."""

    pm25: Array  # µg/m³
    kriged: KrigingSolution
    land_use: Array  # what land use added to the square root
    plume: Array  # the µg/m³ that come from a plume which several stations confirm


class PatchModels(NamedTuple):
    """What is computed once for some patches, and then serves any places in them."""

    members: Array  # as in `Block`
    kriging: Kriging
    terms: CorrectionTerms


class Prior:
    """One hour's spatial prior: kriging, plus correction terms, land use and plumes.

    `wind` is the region's, in m/s towards the east and the north. With no past errors to fit, the
    prior between two references is their kriging estimate:

    >>> from hazegrid.geostat.prior.fit import LeaveOneOutErrors, PriorFit
    >>> km, pm25, ones = np.array([[1.0, 1.0], [9.0, 1.0]]), np.array([16.0, 36.0]), np.ones(2)
    >>> stations = UsedStations(
    ...     numbers=np.arange(2), km=km, cells=np.array([13, 21]), reference=ones > 0,
    ...     trusted=ones > 0, calibrated=ones > 0, pollutants=pm25[:, None], pm25=pm25,
    ...     previous=pm25, age=0 * ones, weight=ones, support=0 * ones, reliability=ones,
    ...     fog=np.zeros((2, 2)), group=np.arange(2), held_out=np.zeros((2, 0, 2)),
    ... )
    >>> errors = LeaveOneOutErrors.unpack(np.full((36, 2, ERROR_COLUMNS), np.nan))
    >>> parameters = PriorParameters(PriorFit.fit(errors), errors.roughness, errors)
    >>> prior = Prior(stations, np.zeros(2), parameters, Cells(0, 0, 0.1, 0.1, cell_km=1))
    >>> prior.at(np.array([[5.0, 1.0]])).round(1).tolist()
    [25.0]
    """

    def __init__(
        self,
        stations: UsedStations,
        wind: Array,
        parameters: PriorParameters,
        cells: Cells,
        splits_early: bool = False,
    ) -> None:
        self.stations, self._wind, self._parameters, self._cells = stations, wind, parameters, cells
        self.observed = parameters.observations(stations)
        self.patches = patches_of(stations.km, splits_early)
        self._land_use = parameters.fit.land_use
        self._last_models: PatchModels | None = None

    def at(self, km: Array) -> Array:
        """Returns the prior at the places `km`, in µg/m³."""
        return np.asarray(self.patches.blend(km, lambda block: [self.estimate(block).pm25])[0])

    def estimate(self, block: Block) -> PriorEstimate:
        """Estimates a block of `patches`. To leave stations out, there must be two or more."""
        _, kriging, correction = self._models(block)
        terms = correction.at(kriged := kriging.solve(block))
        if block.without is None:
            terms = np.einsum("tpr,t->pr", terms, as_float32(self._parameters.term_weights))
        else:
            weights = self._parameters.weights(self.stations.numbers[block.without])
            terms = np.einsum("tpr,prt->pr", terms, as_float32(weights))

        pm25, is_included = as_float32(kriging.observed.pm25[..., None]), kriged.included > 0
        lowest = np.sqrt(np.where(is_included, pm25, np.inf).min(axis=1))
        highest = MAX_SHARE * (kriged.included * pm25).max(axis=1)
        base = np.maximum(kriged.sqrt_pm25, MIN_SHARE * lowest)
        limit = MAX_CORRECTION * (base + 1)
        land_use = self._land_use_at(block, kriged).clip(-limit, limit)
        plume, confirmed = plumes(self.stations, block.members, kriging, kriged)
        pm25 = np.minimum(from_sqrt(base + terms.clip(-limit, limit)) + plume, highest)
        pm25 = from_sqrt(np.sqrt(pm25) + land_use)
        return PriorEstimate(pm25, kriged, land_use, confirmed)

    def left_out_at(self, km: Array, stations: Array) -> Array:
        """Returns [station, place]: PM2.5 at `km`, kriged without that station, plus land use.

        `stations` are the indices of those to leave out in turn.
        """
        row_of = np.full(len(self.stations), len(stations))  # a spare row takes all the others
        row_of[stations] = np.arange(len(stations))
        whole, own_parts = np.zeros(len(km)), np.zeros((len(stations) + 1, len(km)))
        for block in self.patches.blocks_at(km):
            kriging = self._models(block).kriging
            kriged = kriging.solve(block)
            estimate = kriged.sqrt_pm25 + self._land_use_at(block, kriged)
            np.add.at(whole, block.places, block.shares * estimate)
            parts = kriged.weights * kriging.left_out_residuals()[..., None] * block.shares[:, None]
            np.add.at(own_parts, (row_of[block.members][..., None], block.places[:, None]), parts)
        return from_sqrt(whole - own_parts[:-1])

    def errors(self, hour: int) -> Array:
        """Returns the leave-one-out errors of `hour`, as a [station, `ERROR_COLUMNS`] table."""
        if (count := len(self.stations)) < MIN_STATIONS:
            return np.full((count, ERROR_COLUMNS), np.nan)
        is_trial = (self.patches.home + hour) % -(-count // TRIAL_READINGS) == 0
        noises = [station_nuggets(self.stations, nugget) for nugget in NUGGETS]

        def left_out(block: Block) -> list[Array]:
            assert block.without is not None
            _, kriging, terms = self._models(block)
            kriged = kriging.solve(block)
            residual = np.sqrt(self.stations.pm25[block.without]) - kriged.sqrt_pm25
            roughness, *by_nugget = _trials(block, noises, kriging, is_trial[block.without[:, 0]])
            return [roughness, kriged.sqrt_pm25, residual, *by_nugget, *terms.at(kriged)]

        errors = self.patches.left_out(np.arange(count), left_out).T
        roughness = np.minimum(errors[:, ROUGHNESS] / errors[:, ROUGHNESS].mean(), MAX_ROUGHNESS)
        errors[~(self.stations.weight >= MIN_WEIGHT)] = np.nan
        errors[:, ROUGHNESS] = roughness
        return np.asarray(errors)

    def _models(self, block: Block) -> PatchModels:
        """Returns the models of a block's patches, which are often those of the block before."""
        models, members = self._last_models, block.members
        if not models or not np.array_equal(models.members, members):
            kriging = Kriging(self.observed.only(members))
            terms = CorrectionTerms(kriging, self.stations.previous[members], self._wind)
            models = self._last_models = PatchModels(members, kriging, terms)
        return models

    def _land_use_at(self, block: Block, kriged: KrigingSolution) -> Array:
        """Returns the land-use effect at a block's places, less the kriged effect at the stations.

        The stations' readings already include their own land use, which must not count twice.
        """
        if not len(self._land_use.effects):
            return np.zeros_like(kriged.variance)
        numbers, cells, members = self.stations.numbers, self.stations.cells, block.members
        if block.without is None:
            own = self._land_use.at(cells_at(block.km, self._cells))
            theirs = self._land_use.at(cells[members])[..., None]
        else:
            absent, rows = numbers[block.without], block.without.reshape(-1, 1)
            own = self._land_use.left_out(numbers[rows], cells[rows], numbers[rows])
            own = own.reshape(absent.shape)
            theirs = self._land_use.left_out(numbers[members], cells[members], absent)
        return as_float32(own - dot(kriged.weights, as_float32(theirs)))


class PriorBuilder:
    """Builds one hour's prior from any set of readings, and reuses the last few that it built.

    Quality control, the map and the training rows often ask for the same one.
    """

    def __init__(self, wind: Array, parameters: PriorParameters, cells: Cells) -> None:
        self._arguments = wind, parameters, cells
        self._built: dict[str, Prior] = {}  # by the fingerprint of their readings, oldest first

    def build(self, stations: UsedStations, splits_early: bool = False) -> Prior:
        """Returns the prior from these readings. `splits_early` is as in `Patches`."""
        key = f"{stations.fingerprint()}/{splits_early}"
        prior = self._built.pop(key, None) or Prior(stations, *self._arguments, splits_early)
        self._built = dict([*self._built.items(), (key, prior)][-PRIORS_KEPT:])
        return prior


def _trials(block: Block, noises: list[Array], kriging: Kriging, is_trial: Array) -> Array:
    """Returns the roughness of a block's left-out stations, then their error under each nugget.

    `noises` has every station's noise under each of `NUGGETS`. It ignores roughness, because a
    station's own past errors have set that. The result is [column, patch, place], and its errors
    are NaN outside the patches in `is_trial`.
    """
    assert block.without is not None
    # One of very many stations at the same spot may be no member of its patch. The first stands in.
    columns = (block.members[..., None] == block.without[:, None]).argmax(axis=1)
    results = np.full((1 + len(NUGGETS), *columns.shape), np.nan)
    for number, noise in enumerate(noises):
        if number != MIDDLE_NUGGET and not is_trial.any():
            continue
        patches = slice(None) if number == MIDDLE_NUGGET else is_trial
        km, pm25, _ = kriging.observed
        observed = Observations(km[patches], pm25[patches], noise[block.members[patches]])
        trial = Kriging(observed, lags=Lags._make(each[patches] for each in kriging.lags))
        errors = abs(trial.left_out_residuals())
        results[1 + number, patches] = np.take_along_axis(errors, columns[patches], 1)
        if number == MIDDLE_NUGGET:
            results[0] = np.take_along_axis(errors * np.sqrt(trial.precisions), columns, 1) + 1e-6
    results[1:, ~is_trial] = np.nan
    return results
