"""What the prior learns: axes, transport, noisy stations, land use and low-cost sensors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.domain.records import Poi, Station
from hazegrid.geostat.kriging import Kriging, Observations, krige
from hazegrid.geostat.prior.terms import TERMS, CorrectionTerms
from tests.grid.networks import Network, city_air, degrees, random_stations
from tests.support.cities import BETWEEN, STATIONS, all_read, at

STATION_KM, PLACES = np.split(np.random.default_rng(0).uniform(2, 58, (224, 2)), [24])


def errors(air, hours, network=None, **weather):
    """Of kriging, and of the prior, over the last day. `air` takes an hour and positions."""
    network, found = network or Network(STATION_KM), []
    for hour in range(hours):
        network.play(air(hour, STATION_KM)[None], **{name: [v] for name, v in weather.items()})
        if hour >= hours - 24:
            both = [krige(network.prior.observed, PLACES), network.prior.at(PLACES)]
            found.append(abs(both - air(hour, PLACES)).mean(axis=1))
    return np.mean(found, axis=0)


def test_stations_at_one_spot_do_not_break_the_kriging():
    observed = Observations(np.zeros((1, 3, 2)), np.array([[16.0, 25, 36]]), np.full((1, 3), 0.005))
    solution = (kriging := Kriging(observed)).at(np.zeros((1, 1, 2)))
    assert solution.sqrt_pm25[0] == pytest.approx([5])
    assert np.isfinite(CorrectionTerms(kriging, np.ones((1, 3)), np.ones(2)).at(solution)).all()


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_uniform_still_air_needs_no_correction(seed, count):
    random = np.random.default_rng(seed)
    km, level = random_stations(random, count).km, np.full((1, count), random.uniform(0, 900))
    kriging = Kriging(Observations(km[None], level, random.random((1, count)) + 0.01))
    terms = CorrectionTerms(kriging, level, random.normal(size=2)).at(kriging.at(PLACES[None]))
    assert terms == pytest.approx(np.zeros((len(TERMS), 1, len(PLACES))), abs=1e-5)


@pytest.mark.parametrize("across", [(0, 1), (0.8, -0.6)])
def test_a_region_learns_the_axis_along_which_its_air_is_alike(across):
    def bands(hour, km):
        return 60 + 30 * np.sin(km @ across / 7 + np.random.default_rng(hour).uniform(0, 7))

    kriged, prior = errors(bands, 60)
    assert prior < 0.8 * kriged


def test_it_learns_that_air_moves_on_from_where_it_was_measured():
    def drifting(hour, km):
        east, north = km.T - [[6 * hour], [0]]
        return 80 + 25 * np.sin(east / 7 + north / 9) + 25 * np.sin(east / 9 - north / 7)

    kriged, prior = errors(drifting, 60, wind_speed=1.7, wind_direction=270)
    assert prior < 0.9 * kriged


def test_a_station_that_strays_counts_for_less():
    noise = np.random.default_rng(0).normal(0, [0.3] + [0.03] * 23, (30, 24))
    network = Network(STATION_KM)
    network.play(city_air(30) * np.exp(noise))
    stray, *others = network.prior.observed.noise
    assert stray > 2.5 * np.median(others)


@pytest.mark.parametrize("pollute", [True, False])
def test_points_of_interest_count_as_far_as_stations_bear_them_out(pollute):
    random, network = np.random.default_rng(1), Network(STATION_KM)
    factories, shops = random.uniform(0, 60, (2, 300, 2))
    for category, places in (("factory", factories), ("shop", shops)):
        for place in places:
            network.state.record_logger(None)(Poi(category=category, **degrees(place)))
    sources = factories if pollute else random.uniform(0, 60, (300, 2))

    def air(hour, km):
        near = np.exp(-((km[:, None] - sources) ** 2).sum(axis=2) / 4).sum(axis=1)
        return city_air(hour + 1)[-1] + 10 * near

    kriged, prior = errors(air, 84, network)
    assert prior < 0.85 * kriged if pollute else prior == pytest.approx(kriged, rel=0.05)


def test_a_points_count_is_the_latest_and_zero_removes_it(live):
    def counts():
        return [each.sum() for each in live.grid().pois.amounts(live.region.cells)]

    park, shops = BETWEEN | {"category": " Park"}, BETWEEN | {"category": "shop", "count": 7}
    assert live.send(pois=[park, shops, park | {"category": "park"}]).duplicate == 1
    assert counts() == [1, 7]
    live.send(pois=[park | {"count": 0}, shops | {"count": 5}])
    assert counts() == [5]
    many = [park | {"category": f"kind {number}"} for number in range(64)]
    assert "64 categories" in live.send(pois=many).refusals[0].reason


def test_low_cost_sensors_lose_their_bias_drift_and_damp_but_not_a_real_gradient():
    random, hours = np.random.default_rng(0), 150
    km = np.vstack([[(5, 20), (8, 40), (12, 30)], STATION_KM])  # the references are all in the west
    truth = city_air(hours) * (1 + km[:, 0] / 90)
    humidity = 60 + 30 * np.sin(np.arange(hours) / 24 * 2 * np.pi)
    gains = random.lognormal(0.2, 0.15, 24) * np.linspace(1, random.normal(1, 0.06, 24), hours)
    read = truth.copy()
    read[:, 3:] *= gains * (1 + 0.15 * (humidity / (100 - humidity)))[:, None] ** 0.9
    network = Network(km, low_cost=range(3, 27))
    assert not network.play(read, humidity=humidity)[-24:].any()

    corrected = network.state.readings.used(range(network.hour - 23, network.hour + 1), 27)
    before, after = (abs(np.log(each / truth[-24:])).mean() for each in (read[-24:], corrected))
    assert after < 0.15 < 0.4 < before
    assert corrected[:, km[:, 0] > 40].mean() > 1.15 * truth[-24:, :3].mean()


def test_with_no_reference_to_check_them_sensors_give_a_map_with_wider_intervals(live):
    def width(hour):
        live.send(readings=all_read(hour))
        estimate = live.estimate(at(hour), BETWEEN)
        assert 40 < estimate.pm25 < 60
        return estimate.high - estimate.low

    checked = width(-2)
    live.send(stations=[each | {"kind": "low-cost"} for each in STATIONS])
    assert width(-1) > 1.25 * checked


@pytest.mark.parametrize("low_cost", [(), (0,)])
def test_a_lasting_plume_at_one_site_shows_beside_it_and_digs_no_hole(low_cost):
    pm25 = city_air(60) / 4 * np.random.default_rng(0).lognormal(0, 0.1, (60, 24))
    pm25[8:, 0] += np.linspace(200, 600, 52)
    network = Network(STATION_KM, low_cost)
    network.play(pm25)
    # A lone sensor that goes on rising for days may as well have failed.
    doubted = network.evidence.doubted.numbers.tolist() if low_cost else []
    assert network.prior.at(STATION_KM[:1] + 0.5) > 250 or doubted == [0]
    assert network.prior.at(PLACES).min() > 0.4 * pm25[-1].min()


def test_sensors_are_not_fitted_to_a_sole_reference_that_has_died():
    pm25 = city_air(100) * np.random.default_rng(0).lognormal(0, 0.1, (100, 6)) + 20
    pm25[30:, 0] = np.resize([1, 2, 0.5], 70)
    network = Network(STATION_KM[:6] / 2, low_cost=range(1, 6))
    assert network.play(pm25)[33:, 0].all()
    assert network.evidence.stations.pm25 == pytest.approx(pm25[-1, 1:], rel=0.15)


def test_a_sensor_that_becomes_a_reference_is_no_longer_corrected():
    pm25, network = city_air(30) * [1, 1, 2, 2], Network(STATION_KM[:4], low_cost=(2, 3))
    network.play(pm25[:-1])
    assert network.evidence.stations.pm25[2:] == pytest.approx(pm25[-2, :2], rel=0.25)
    station = Station(station_id="3", kind="reference", **degrees(STATION_KM[3]))
    network.state.record_logger(None)(station)
    network.play(pm25[-1:])
    assert network.evidence.stations.pm25[3] == pm25[-1, 3]


def test_sensors_that_turn_to_noise_lose_their_weight_one_by_one_and_earn_it_back():
    random, network = np.random.default_rng(0), Network(STATION_KM, low_cost=range(6, 24))
    air, errors, weights = city_air(130), [], []
    pm25 = air * random.lognormal(0, 0.05, (130, 24))
    pm25[24:48, 6:20] = random.choice(air.ravel(), (24, 14))
    for truth, row in zip(air, pm25, strict=True):
        network.play(row[None])
        errors.append(np.median(abs(network.prior.at(PLACES) / truth - 1)))
        weights.append(network.state.readings.means[network.hour].qc.reliability)
    assert np.mean(errors[30:48]) < 0.08
    assert weights[47][6:20].max() < 0.1 < 0.9 < weights[47][20:].min()
    assert weights[-1].min() > 0.8
