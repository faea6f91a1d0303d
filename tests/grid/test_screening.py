"""Faults are left out, and real air is not."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hazegrid.messages.grid import ListReadings
from hazegrid.pipeline.grid.quality.summaries import sensor_summaries
from tests.grid.networks import Network, city_air
from tests.support.cities import BETWEEN, MIDDLE, WEST, all_read, at, reading

SIX = [(30, 30), (36, 30), (24, 31), (30, 37), (31, 22), (40, 40)]
ONSET = 12


def healthy(hours, seed=0):
    noise = np.random.default_rng(seed).lognormal(0, 0.08, (hours, len(SIX)))
    return (city_air(hours, seed) * noise).round(1)


@pytest.mark.parametrize("low_cost", [(), range(6)])
@pytest.mark.parametrize(
    ("fault", "causes", "within_hours"),
    [
        (lambda air: 999, {"sentinel"}, 0),
        (lambda air: 0, {"sentinel"}, 0),
        (lambda air: np.resize([-1, 2, 0.4], len(air)), {"sentinel", "disagrees"}, 2),
        (lambda air: 55, {"stuck"}, 12),
        (lambda air: np.resize([2, 290, 15, 600], len(air)), {"sentinel", "disagrees"}, 12),
    ],
)
def test_a_fault_is_flagged_until_it_is_fixed(low_cost, fault, causes, within_hours):
    pm25, fixed = healthy(90), ONSET + 60
    pm25[ONSET:fixed, 0] = fault(pm25[ONSET:fixed, 0])
    flags = Network(SIX, low_cost).play(pm25)
    found = flags[ONSET + within_hours : fixed, 0]
    # A value that happens to match the neighbours' does no harm, and may pass.
    harmless = (
        abs(np.log((pm25[:, 0] + 10) / (pm25[:, 1] + 10)))[ONSET + within_hours : fixed] < 0.5
    )
    assert set(found[~harmless]) <= causes
    assert not flags[:ONSET].any()
    assert not flags[:, 1:].any()
    assert not flags[fixed + 12 :].any()


@pytest.mark.parametrize(("pm10", "flag"), [(None, ""), (60, "spike"), (1100, "")])
def test_a_references_leap_is_left_out_only_if_its_pm10_rules_it_out(pm10, flag):
    pm25 = np.vstack([healthy(4) / 2, [900, 30, 31, 29, 28, 33]])
    coarse = pm10 and np.vstack([2 * pm25[:4], [pm10] + [60] * 5])
    assert Network(SIX).play(pm25, coarse)[-1].tolist() == [flag] + [""] * 5


def test_a_sensor_whose_twin_channels_part_is_left_out_and_says_so(live):
    sensor = {"station_id": "twin", "kind": "low-cost", **BETWEEN}
    live.send(stations=[sensor])
    for hour, b in enumerate([50, 53, 49, 900], -4):
        twin = reading("twin", hour, None, pm25_a=52 + hour % 2, pm25_b=b, humidity=40)
        live.send(readings=[*all_read(hour, 40 + hour, 50 + hour, 60 + hour), twin])
    estimate = live.estimate(at(-1), BETWEEN)
    assert (estimate.pm25 < 60, estimate.disputed) == (True, False)
    (held,) = live.inquire(
        ListReadings, stations=[], start=0, stop=10**7, flagged=True
    ).listing.readings
    assert (held.flag, held.pm25_a, held.pm25_b, held.humidity) == ("channels", 53, 900, 40)


@settings(max_examples=8, phases=[Phase.generate])
@given(st.integers(0, 100), st.floats(30, 1400), st.integers(1, 66), st.floats(1, 8))
def test_a_plume_or_an_episode_is_never_flagged(seed, plume, hours, episode):
    pm25 = healthy(72, seed) * episode
    swings = np.random.default_rng(seed).lognormal(0, 0.2, hours)
    pm25[6 : 6 + hours, 0] += plume * swings * np.minimum(np.arange(1, hours + 1) / 8, 1) ** 2
    assert not Network(SIX).play(pm25).any()


def test_a_site_whose_pm10_is_as_far_above_its_neighbours_is_a_real_hot_spot():
    pm25 = healthy(60) * [3, 1, 1, 1, 1, 1]
    assert not Network(SIX).play(pm25, 1.5 * pm25).any()


def test_a_lone_station_that_never_moves_does_not_pass_for_clean_air():
    network = Network(SIX[:1])
    flags = network.play(np.full((54, 1), 4.0))
    assert (set(flags[:30, 0]), set(flags[39:, 0])) == ({""}, {"stuck"})
    assert network.evidence.stations.age.tolist() == [np.count_nonzero(flags)]


def test_a_low_cost_sensor_cannot_speak_against_a_reference():
    pm25 = healthy(60) * [1, 0.2, 0.2, 0.2, 0.2, 0.2]
    assert not Network(SIX, low_cost=range(1, 6)).play(pm25)[:, 0].any()


@pytest.mark.parametrize("front", [[1500] * 4, [60, 400, 999, 1500]])
def test_a_smoke_front_that_reaches_one_of_three_stations_first_is_on_the_map(live, front):
    for hour, pm25 in enumerate([10, 11, 9, 10, *front]):
        live.tick(at(hour + 1))
        live.send(readings=all_read(hour, pm25, 10 + hour % 2, 11 - hour % 3))
        assert live.estimate(at(hour), WEST).pm25 == pm25
    assert live.estimate(at(hour), WEST | {"lon": 116.34}).pm25 > 300
    assert live.estimate(at(hour), BETWEEN).pm25 > 100


def test_a_neighbour_that_reports_late_clears_a_flag(live):
    _, middle, _ = readings = all_read(-1, 950, 999, 970)
    live.send(readings=[middle])
    assert live.estimate(at(-1), MIDDLE) is None
    live.send(readings=readings)
    assert live.estimate(at(-1), MIDDLE).pm25 == 999


@pytest.mark.parametrize(("value", "within_hours"), [(999, 0), (0, 2), (23, 40)])
def test_a_fault_that_every_station_shares_is_flagged(value, within_hours):
    pm25 = healthy(60)
    pm25[ONSET:] = value
    assert Network(SIX).play(pm25)[ONSET + within_hours :].all()


def test_one_erratic_station_of_three_does_not_take_the_others_with_it():
    pm25 = healthy(60)[:, :3]
    pm25[ONSET:36, 0] = np.resize([2, 290, 15, 200], 24)
    flags = Network(SIX[:3]).play(pm25)
    assert flags[24:36, 0].all()
    assert not flags[:, 1:].any()
    assert not flags[48:].any()


@pytest.mark.parametrize("gain", [3, 1 / 4])
def test_a_sensors_wrong_gain_is_corrected_and_does_not_hide_smoke(gain):
    pm25, network = healthy(80), Network(SIX, low_cost=range(6))
    network.play(pm25[:74] * [gain, 1, 1, 1, 1, 1])
    assert abs(np.log(network.evidence.stations.pm25[0] / pm25[73, 0])) < abs(np.log(gain)) / 3
    assert sensor_summaries(network.state)[0].gain == pytest.approx(gain, rel=0.3)
    assert not network.play(pm25[74:] * [6 * gain, 6, 6, 1, 1, 1]).any()


def test_sensors_that_climb_to_their_ceiling_together_are_believed():
    pm25 = healthy(60)[:, :3] / 4
    pm25[10:13], pm25[13:] = np.outer([200, 450, 800], [1, 0.9, 1.1]), 999.9
    assert not Network(SIX[:3], low_cost=range(3)).play(pm25)[:54].any()


def test_an_error_code_among_finer_readings_stays_out_of_their_mean(live):
    quarters = [reading("west", -1 + n / 4, v) for n, v in enumerate([30, 999, 33, 36])]
    live.send(readings=quarters)
    assert live.estimate(at(-1), WEST).pm25 == 33


def test_an_hours_first_reading_does_not_carry_the_other_stations_with_it():
    pm25 = np.vstack([healthy(3) + 100, [5] + [np.nan] * 5])
    network = Network(SIX)
    network.play(pm25)
    assert network.evidence.stations.pm25[1:].min() > 0.65 * pm25[2].min()
