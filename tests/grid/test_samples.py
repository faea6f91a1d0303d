"""Training rows, and the prior in them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.domain import kriging
from hazegrid.grid.description import FEATURES, Describer
from hazegrid.grid.evidence import Evidence, Field, Sky
from hazegrid.grid.traffic import Roads
from tests.support.cities import MIDDLE, all_read, at, town

NO_ROADS = Roads(town().cells, None)


def random_evidence(seed, count):
    random = np.random.default_rng(seed)
    pollutants = random.uniform(1, 300, (count, 6))
    field = Field(
        numbers=np.arange(count),
        km=random.uniform(0, 60, (count, 2)),
        cells=np.arange(count),
        reference=random.random(count) < 0.8,
        trusted=np.ones(count, bool),
        pollutants=pollutants,
        pm25=pollutants[:, 0],
        change=random.normal(size=count),
        age=np.zeros(count),
    )
    return Evidence(field, Sky(random.uniform(0, 60, (2, 2)), random.normal(size=(2, 7))), 9, None)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_a_stations_row_is_what_a_cell_there_would_get_without_it(seed, count):
    evidence, variograms = random_evidence(seed, count), kriging.CANDIDATES[3:7]
    rows = Describer(evidence, variograms, NO_ROADS, 4).stations()
    without = Evidence(evidence.field.only(np.arange(1, count)), evidence.sky, 9, None)
    cell = Describer(without, variograms, NO_ROADS, 4).places(evidence.field.km[:1])
    assert rows.prior[0] == pytest.approx(cell.prior[0], rel=1e-5)
    np.testing.assert_allclose(rows.features[0], cell.features[0], rtol=2e-3, atol=1e-4)
    assert rows.features.shape == (count, len(FEATURES))


def test_stations_at_one_spot_do_not_break_the_kriging():
    known = kriging.Known(np.zeros((3, 2)), np.array([16.0, 25, 36]), np.zeros(3))
    assert kriging.Kriging(kriging.CANDIDATES[0], known).at(np.ones((1, 2))) == pytest.approx([25])


@pytest.mark.parametrize("axis", [30, 120])
def test_a_region_learns_the_axis_along_which_its_air_is_alike(axis):
    random = np.random.default_rng(0)
    km, scores = random.uniform(0, 60, (30, 2)), np.zeros(len(kriging.CANDIDATES))
    covariance = kriging.Variogram(60, 0, stretch=5, axis_degrees=axis).correlation(km, km)
    for roots in random.multivariate_normal(np.full(30, 10), covariance, size=40):
        scores = kriging.rescore(scores, kriging.Known(km, roots**2, np.zeros(30)))
    assert kriging.choose(scores)[0].axis_degrees == axis


def test_labels_wait_for_their_hour_to_close(live):
    live.send(readings=all_read(0))
    assert live.samples() == []
    live.tick(at(1))
    (samples,) = live.samples()
    assert samples.truth[~samples.thinned].tolist() == [40, 50, 60]
    assert samples.unlabelled.shape[1] == len(FEATURES)


def test_weather_and_other_pollutants_become_features(live):
    sky = {"time": at(-2).isoformat(), "lat": 39.9, "lon": 116.4, "condition": "Rainy"}
    sky |= {"temperature": 3, "humidity": 80, "pressure": 1010}
    sky |= {"wind_speed": 4, "wind_direction": 270}
    live.send(readings=[each | {"no2": 30} for each in all_read(-1)], weather=[sky])
    west, _, east = (dict(zip(FEATURES, r, strict=True)) for r in live.samples()[0].features[:3])
    wanted = {"temperature": 3, "humidity": 80, "pressure": 1010, "condition": 3, "local_hour": 19}
    wanted |= {"wind_speed": 4, "wind_east": 4, "wind_north": 0, "no2": np.log(40)}
    assert {name: east[name] for name in wanted} == pytest.approx(wanted, abs=0.01)
    assert np.isnan(west["upwind_gap"])  # no station lies to its west
    assert np.isfinite(east["upwind_gap"])


def test_a_low_cost_sensor_makes_no_label_beside_reference_stations(live):
    live.send(stations=[MIDDLE | {"kind": "low-cost"}], readings=all_read(-1, middle=300))
    assert set(live.samples()[0].truth) == {40, 60}
    assert not live.estimate(at(-1), MIDDLE).measured


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_a_photo_is_set_against_the_prior_without_the_labelled_station(seed, count):
    evidence, variograms = random_evidence(seed, count), kriging.CANDIDATES[3:7]
    without = Evidence(evidence.field.only(np.arange(1, count)), evidence.sky, 9, None)
    km = evidence.field.km + 0.5
    found = Describer(evidence, variograms, NO_ROADS, 4).priors_left_out(km)[0]
    assert found == pytest.approx(
        Describer(without, variograms, NO_ROADS, 4).places(km).prior, rel=1e-5
    )
