"""Kriging in patches has no seams, a short reach, and little more error than global kriging."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.domain.records import MAX_KM_OUTSIDE
from hazegrid.domain.region import MAX_KM_A_SIDE
from hazegrid.geostat.kriging import Kriging, Observations, from_sqrt, krige, krige_left_out
from hazegrid.geostat.neighbours import NearestStations
from hazegrid.geostat.patches import Patches
from tests.support.large_network import LargeNetwork

NETWORK = LargeNetwork(600, side_km=120)
OBSERVED = Observations(NETWORK.km, NETWORK.air(0, NETWORK.km), np.full(600, 0.05))


def from_all(observed, km):
    return from_sqrt(
        Kriging(Observations(*(each[None] for each in observed))).at(km[None]).sqrt_pm25[0]
    )


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.01, 5, 100]))
def test_the_shares_of_a_place_add_up_to_one_and_each_station_is_in_its_home(seed, spread):
    random = np.random.default_rng(seed)
    towns = random.uniform(-100, 700, (3, 2))
    km = (random.choice(towns, 400) + random.normal(0, spread, (400, 2))).clip(-150, 750)
    patches, places = Patches(km), np.vstack([km, random.uniform(0, 600, (200, 2))])
    totals = np.zeros(len(places))
    for block in patches.blocks_at(places):
        np.add.at(totals, block.places, block.shares)
    assert totals == pytest.approx(1)
    assert (abs(km - patches.centres[patches.home]) <= patches.halves[patches.home]).all()
    assert all(len({*members}) == len(members) for members in patches.members.tolist())


def test_the_surface_has_no_seams():
    line = np.linspace([0, 3], [120, 110], 16_000)  # 10 m apart
    local, whole = krige(OBSERVED, line), from_all(OBSERVED, line)
    assert abs(np.diff(local - whole)).max() < 0.01
    assert abs(local / whole - 1).mean() < 0.01


def test_a_reading_does_not_reach_distant_places():
    places = np.random.default_rng(0).uniform(0, 120, (2000, 2))
    raised = OBSERVED._replace(pm25=OBSERVED.pm25 + 100 * (np.arange(600) == 0))
    moved = krige(raised, places) != krige(OBSERVED, places)
    assert 0 < moved.mean() < 0.5


def test_the_land_between_two_towns_lies_between_their_values():
    km = np.random.default_rng(0).normal(0, 2, (400, 2)) + np.repeat([[20, 50], [120, 50]], 200, 0)
    observed = Observations(km, np.repeat([16.0, 100], 200), np.full(400, 0.05))
    line = np.linspace([35, 50], [105, 50], 50)
    assert krige(observed, line) == pytest.approx(from_all(observed, line), rel=0.15)


def test_a_station_is_left_out_of_its_own_estimate_even_among_hundreds_at_one_spot():
    km = np.vstack([np.full((200, 2), 60.0), NETWORK.km])
    own = krige_left_out(km, np.full(800, 0.05), np.eye(800)[:, ::40], np.arange(0, 800, 40))
    assert own.diagonal() == pytest.approx(0, abs=1e-6)
    ones = krige_left_out(km, np.full(800, 0.05), np.ones((800, 1)), np.arange(800))
    assert ones == pytest.approx(1, abs=1e-3)


@given(st.integers(0, 10**6), st.integers(1, 80), st.floats(0, 1))
def test_the_cached_search_finds_the_nearest_of_any_set_of_stations(seed, count, share):
    random = np.random.default_rng(seed)
    km, among = random.uniform(0, 50, (count, 2)), random.random(count) < share
    apart = np.linalg.norm(km[:, None] - km, axis=2)
    apart = np.where(among & ~np.eye(count, dtype=bool), apart, np.inf)
    wanted = np.sort(np.pad(apart, ((0, 0), (0, 10)), constant_values=np.inf))[:, :10]
    found = NearestStations.of_stations(km, among, 10)
    assert found.km == pytest.approx(wanted)
    known = np.isfinite(wanted)
    assert np.take_along_axis(apart, found.station, 1)[known] == pytest.approx(wanted[known])


def test_the_patches_cover_the_largest_region_and_its_outlying_stations():
    corners = np.array([[-MAX_KM_OUTSIDE] * 2, [MAX_KM_A_SIDE + MAX_KM_OUTSIDE] * 2], float)
    assert (krige(OBSERVED, corners) > 5).all()
    with pytest.raises(ValueError, match="outside"):
        krige(OBSERVED, 2 * corners)


def test_kriging_does_not_depend_on_the_order_of_arrays_in_memory():
    observed = Observations(*(each[:60].reshape(3, 20, *each.shape[1:]) for each in OBSERVED))
    turned, places = Observations(*map(np.asfortranarray, observed)), observed.km[:, :2] + 1
    assert Kriging(turned).at(places).weights == pytest.approx(Kriging(observed).at(places).weights)
    assert Kriging(turned).duals == pytest.approx(Kriging(observed).duals)
