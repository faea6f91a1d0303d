from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pykrige.ok import OrdinaryKriging
from scipy.optimize import brentq
from scipy.spatial import Delaunay

from hazegrid.domain.quantiles import MEDIAN
from hazegrid.geostat.distances import distance_matrix
from hazegrid.tools.evaluation.map.folds import folds_of
from hazegrid.tools.evaluation.map.records import HourlyData
from hazegrid.tools.evaluation.map.rivals import neighbours
from hazegrid.tools.evaluation.map.rivals.cleaning import cleaned
from hazegrid.tools.evaluation.map.rivals.kstar import KStar
from hazegrid.tools.evaluation.map.rivals.learners import RIVALS
from hazegrid.tools.evaluation.map.rivals.models import Examples
from hazegrid.tools.evaluation.map.rivals.runner import run_rivals
from hazegrid.tools.evaluation.map.rivals.variogram import fitted
from hazegrid.tools.evaluation.map.rivals.voronoi import voronoi_neighbours
from tests.evaluation.towns import recorded, town_tables, write_town
from tests.support.cities import EAST, MIDDLE, WEST, at, reading, town


def chances_by_definition(known, asked, blend):
    """Of each known value, with x0 set for the effective number of instances."""
    gaps = abs(known - asked)
    nearest = np.isclose(gaps, gaps.min()).sum()

    def probabilities(x0):
        return np.exp(-(gaps - gaps.min()) / x0) / (2 * x0)

    def excess(x0):
        wanted = nearest + blend * (len(gaps) - nearest)
        return probabilities(x0).sum() ** 2 / (probabilities(x0) ** 2).sum() - wanted

    return probabilities(brentq(excess, 1e-6, 1e6))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([0.05, 0.2, 0.9]))
def test_k_star_follows_its_definition(seed, blend):
    random = np.random.default_rng(seed)
    x, asked = (random.normal(0, [1, 10, 100], (45, 3)).round(0)[s] for s in (slice(40), slice(5)))
    classes = np.arange(40) % 3
    for row, shares in zip(asked, KStar(blend).fit(x, classes).predict_proba(asked), strict=True):
        votes = np.prod([chances_by_definition(x[:, a], row[a], blend) for a in range(3)], axis=0)
        assert shares == pytest.approx(np.bincount(classes, votes) / votes.sum(), abs=1e-4)


@pytest.mark.parametrize("rival", RIVALS, ids=lambda rival: rival.name)
def test_each_learner_finds_a_plain_signal_and_bears_none(rival):
    random = np.random.default_rng(0)
    x = random.normal(size=(700, 4))
    x[::7, 1], x[:, 2], x[:, 3] = np.nan, np.nan, 5
    y = 0.2 * x[:, 0] + random.normal(0, 0.03, 700)
    quantiles = rival.fitted(Examples(x[:600], y[:600], np.arange(600))).quantiles(x[600:])
    assert (np.diff(quantiles) >= 0).all()
    assert abs(quantiles[:, MEDIAN] - y[600:]).mean() < 0.7 * abs(y).mean()

    flat = rival.fitted(Examples(x[:40, 2:], np.zeros(40), np.arange(40)))
    assert flat.quantiles(x[:3, 2:]) == pytest.approx(0, abs=1e-6)


def test_the_fixed_kriging_is_pykriges_and_leaves_each_station_out(tmp_path):
    records = HourlyData.of(recorded(write_town(tmp_path, *town_tables(6, 1))))
    visible, km, (pm25,) = np.arange(6) > 0, records.sites.km, records.pm25
    (ours,) = neighbours.neighbourhood(records, visible[None]).interpolated[neighbours.KRIGING]
    variogram = {"psill": 1, "range": 3 * neighbours.RANGE_KM, "nugget": neighbours.NUGGET}
    for site in range(6):
        known = visible & (np.arange(6) != site)
        model = OrdinaryKriging(*km[known].T, pm25[known], "exponential", variogram)
        assert ours[site] == pytest.approx(model.execute("points", *km[[site]].T)[0][0])


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_voronoi_neighbours_are_those_of_a_triangulation_with_the_site_added(seed):
    random = np.random.default_rng(seed)
    frame = [[-50, -50], [-50, 90], [90, 90], [90, -50]]
    km = np.vstack([frame, random.uniform(0, 40, (16, 2))])
    sources = np.arange(20) < 14
    found = voronoi_neighbours(km, sources)
    for site in range(4, 20):
        points = np.append(np.flatnonzero(sources & (np.arange(20) != site)), site)
        starts, linked = Delaunay(km[points]).vertex_neighbor_vertices
        assert {*np.flatnonzero(found[site])} == {*points[linked[starts[-2] :]]}


def test_voronoi_neighbours_of_stations_in_a_line_or_at_one_place():
    km = np.array([[0, 0], [1, 0], [1, 0], [3, 0], [5, 0], [2, 0], [5, 0]], float)
    found = [np.flatnonzero(row).tolist() for row in voronoi_neighbours(km, np.arange(7) < 5)]
    assert found == [[1, 2], [0, 2, 3], [0, 1, 3], [1, 2, 4], [3], [1, 2, 3], [3, 4]]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Three references, and seven sensors that read double. The last of them is broken."""
    stations, readings, _ = town_tables(10, 40)
    for each in stations[3:]:
        each["kind"] = "low-cost"
    records = HourlyData.of(
        recorded(write_town(tmp_path_factory.mktemp("mixed"), stations, readings))
    )
    air = records.pm25.copy()
    records.pm25[:, 3:] *= 2
    records.pm25[:, 9] = 3000
    return records, folds_of(records)[0], air


def test_rivals_get_sensors_without_their_outliers_or_their_gain(mixed):
    records, fold, air = mixed
    given = cleaned(records, fold.visible)
    assert np.isnan(given[:, [0, 9]]).all()
    assert (given[:, 1:3] == air[:, 1:3]).all()
    assert given[10:, 3:9] == pytest.approx(air[10:, 3:9], rel=0.15)


def test_every_rival_uses_the_sensors_but_no_hidden_reference_and_no_later_hour(mixed):
    records, fold, _ = mixed

    def predictions(changed):
        seen = replace(records, readings=records.readings * (1 + 0.5 * changed[:, :, None]))
        found = run_rivals(seen, fold, neighbours.neighbourhood(seen, fold.visible), RIVALS[:2])
        return {name: each.pm25[:20] for name, each in found.items()}  # hours 10 to 29

    hour, site = np.indices(fold.visible.shape)
    honest = predictions(hour < 0)
    np.testing.assert_equal(predictions(~fold.visible | (hour >= 30)), honest)
    deaf = {
        n
        for n, pm25 in predictions((site >= 3) & (hour == 29)).items()
        if (pm25 == honest[n]).all()
    }
    assert deaf == {neighbours.REFERENCES_ALONE}


def test_the_fitted_variogram_finds_a_fields_range_and_nugget():
    random = np.random.default_rng(0)
    km = distance_matrix(*[random.uniform(0, 60, (40, 2))] * 2)
    covariance = np.exp(-km / 10) + 0.25 * np.eye(40)
    found = fitted(random.multivariate_normal(np.full(40, 50), covariance, 6000), km)
    assert found["range"] == pytest.approx(30, rel=0.2)
    assert found["nugget"] / found["psill"] == pytest.approx(0.25, rel=0.25)


def test_truths_follow_corrections_short_readings_and_moves(tmp_path):
    moved = EAST | {"lat": 39.86, "since": at(1).isoformat()}
    readings = [
        reading("west", 0, 74, issued_at=at(3).isoformat()),
        reading("west", 0, 70, issued_at=at(2).isoformat()),
        *(reading("middle", hour, pm25) for hour, pm25 in ((0, 10), (0.5, 20), (0.5, 20))),
        *(reading("east", hour, pm25) for hour, pm25 in ((0, 5), (1, 6))),
        *(reading("west", 1, -999), reading("nowhere", 1, 8)),
    ]
    records = HourlyData.of(recorded(write_town(tmp_path, [WEST, MIDDLE, EAST, moved], readings)))
    expected = [[74, 15, 5, np.nan], [np.nan, np.nan, np.nan, 6]]
    np.testing.assert_array_equal(records.pm25, expected)


def test_muted_and_retired_stations_are_neither_inputs_nor_truths(tmp_path):
    stations, readings, _ = town_tables(3, 4)
    retired = stations[0] | {"status": "retired"}
    sensors = [each | {"kind": "low-cost"} for each in stations[1:]]
    changes = [
        sensors[0] | {"status": s, "since": at(h).isoformat()}
        for h, s in {1: "muted", 3: "active"}.items()
    ]
    listed = [retired, *(each | {"since": at(0).isoformat()} for each in sensors), *changes]
    records = HourlyData.of(recorded(write_town(tmp_path, listed, readings)))
    assert np.isfinite(records.pm25).sum(axis=1).tolist() == [2, 1, 1, 2]
    assert [fold.stations for fold in folds_of(records)] == [{"s1"}, {"s2"}]


def test_only_references_on_the_map_are_held_out(tmp_path):
    stations, readings, _ = town_tables(7, 4)
    stations[1]["kind"], stations[2]["lat"] = "low-cost", 40.1
    recording = recorded(write_town(tmp_path, stations[::-1], readings))
    folds = folds_of(HourlyData.of(recording))
    assert [sorted(fold.stations) for fold in folds] == [["s0", "s6"], ["s3"], ["s4"], ["s5"]]

    cells = recording.region.cells
    hole = cells.at(stations[0]["lat"], stations[0]["lon"])
    recording.region = town(mapped_runs=(0, hole, 1, cells.count - hole - 1))
    assert folds_of(HourlyData.of(recording))[0].stations == {"s3"}
