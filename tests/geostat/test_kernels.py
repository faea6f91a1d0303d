"""The compiled sums give what their formulas give in plain NumPy and double precision."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.geostat.inverse_distance import WIDE_KM, levels_around
from hazegrid.geostat.kriging import RANGE_KM, Kriging, Observations
from hazegrid.geostat.lags import Lags
from hazegrid.geostat.patches import Block
from hazegrid.geostat.prior.advection import LAG_KM, advection
from hazegrid.geostat.prior.majority import move_to_median

pytestmark = pytest.mark.filterwarnings("error")
any_network = given(st.integers(0, 10**6), st.integers(2, 40), st.sampled_from([1, 16, 150]))


def solved(seed, count, places, leaves_out=False):
    """Two patches, whose places each leave out a random station, or none."""
    random = np.random.default_rng(seed)
    km, at = (random.uniform(0, 80, (2, n, 2)) for n in (count, places))
    observed = Observations(km, *random.uniform([[[1]], [[0.01]]], [[[300]], [[1]]], (2, 2, count)))
    without = random.integers(0, count + 1, (2, places)) if leaves_out else None
    block = Block(np.tile(np.arange(count), (2, 1)), None, at, None, without)
    return observed, block, Kriging(observed).solve(block)


def lag_vectors(observed, block):
    return np.moveaxis(block.km[:, None] - observed.km[:, :, None], -1, 0)


def test_the_semivariance_is_exponential_from_a_metre_to_the_widest_region():
    km = np.geomspace(0.001, 1500, 1000)
    places = np.column_stack([km, 0 * km])[None]
    found = Lags.between(places, np.zeros((1, 1, 2)), 60).semivariance.ravel()
    assert found == pytest.approx(-np.expm1(-km / 60), rel=2e-5)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(2, 40), st.booleans())
def test_kriging_solves_the_textbook_system(seed, count, leaves_out):
    observed, block, solution = solved(seed, count, 5, leaves_out)
    for patch, place in np.ndindex(2, 5):
        kept = np.arange(count) != (block.without[patch, place] if leaves_out else -1)
        km, pm25, noise = (each[patch, kept] for each in observed)
        among = np.exp(-np.linalg.norm(km[:, None] - km, axis=2) / RANGE_KM) + np.diag(noise)
        system = np.pad(among, (0, 1), constant_values=1)
        system[-1, -1] = 0
        side = [*np.exp(-np.linalg.norm(km - block.km[patch, place], axis=1) / RANGE_KM), 1]
        answer, weights = np.linalg.solve(system, side), np.zeros(count)
        weights[kept] = answer[:-1]
        assert solution.weights[patch, :, place] == pytest.approx(weights, abs=1e-4)
        assert solution.variance[patch, place] == pytest.approx(1 - answer @ side, abs=1e-4)
        wanted = answer[:-1] @ np.sqrt(pm25)
        assert solution.sqrt_pm25[patch, place] == pytest.approx(wanted, abs=1e-3)


@any_network
def test_levels_are_averaged_without_the_station_that_is_left_out(seed, count, places):
    observed, block, solution = solved(seed, count, places, leaves_out=True)
    levels, km = np.log(observed.pm25), solution.lags.distance.astype(float)
    wind = np.random.default_rng(seed).normal(size=(2, 2, places)).astype(np.float32)
    around = levels_around(solution.lags, levels, wind)

    def mean(weights, power=1):
        with np.errstate(invalid="ignore"):
            return (weights * levels[..., None] ** power).sum(axis=1) / weights.sum(axis=1)

    near, wide = 1 / (km**2 + 1), 1 / (km + WIDE_KM)
    downwind = (lag_vectors(observed, block) * wind[:, :, None]).sum(axis=0).clip(0)
    assert around.nearest_km == pytest.approx(km.min(axis=1))
    assert around.nearest == pytest.approx(mean(km == km.min(axis=1, keepdims=True)), abs=1e-4)
    assert around.near == pytest.approx(mean(near), abs=1e-4)
    assert around.wide == pytest.approx(mean(wide), abs=1e-4)
    assert around.wide_spread**2 == pytest.approx(mean(wide, 2) - mean(wide) ** 2, abs=1e-4)
    upwind = mean(near * downwind / (km + 1))
    assert around.upwind == pytest.approx(upwind, abs=1e-2, nan_ok=True)


@any_network
def test_changes_are_carried_along_the_lags(seed, count, places):
    observed, block, solution = solved(seed, count, places, leaves_out=True)
    changes, *gradients = np.random.default_rng(seed).normal(size=(3, 2, count)).astype("f4")
    beyond, far, _ = advection(solution, changes, np.array(gradients))
    km = np.hypot(*(lags := lag_vectors(observed, block)))
    lagged = solution.weights * changes[..., None] / (km + LAG_KM)
    assert beyond == pytest.approx((lagged * lags).sum(axis=2), abs=1e-4)
    assert far == pytest.approx((lagged * km).sum(axis=1), abs=1e-4)


@any_network
def test_the_move_to_the_median_is_a_weighted_vote(seed, count, places):
    observed, _, solution = solved(seed, count, places)
    weights = solution.weights.clip(0) / solution.weights.clip(0).sum(axis=1, keepdims=True)
    gaps = np.sqrt(observed.pm25)[..., None] - solution.sqrt_pm25[:, None]
    spread = (weights * abs(gaps)).sum(axis=1) + 0.05
    vote = (weights * np.tanh(2 * gaps / spread[:, None])).sum(axis=1)
    found = move_to_median(np.sqrt(observed.pm25), solution)
    assert found / spread == pytest.approx(vote, abs=0.025)
