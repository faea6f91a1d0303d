"""Smoke that sound stations see is shown, a fault is not, and what cannot be told is disputed."""

import numpy as np
import pytest

from hazegrid.domain.disputes import CAUSE_BY_CODE
from hazegrid.storage.status import find_track_record
from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
from tests.grid.towns import Town, air
from tests.support.cities import at
from tests.support.pipeline import Pipeline

CENTRE = [(20.5, 30.5), (17.5, 26.5), (16.5, 33.5), (13.5, 29.5)]
SUBURB = [(30.5, 30.5), (31.7, 29.4), (29.6, 31.6), (31.8, 31.4), (29.4, 29.2), (30.6, 32.6)]
ELSEWHERE = [(10.5, 20.5), (12.5, 21.5), (11.5, 18.5)]
TWELVE = [(20.5 + 4 * (n % 4), 20.5 + 4 * (n // 4)) for n in range(12)]
BEFORE = 14  # hours of ordinary air

both_kinds = pytest.mark.parametrize("low_cost", [(), range(12)], ids=["references", "sensors"])


def cause(estimate):
    return CAUSE_BY_CODE[estimate.dispute]


@pytest.mark.parametrize(
    ("burning", "one_fails", "live"),
    [(6, False, True), (3, False, True), (6, True, False), (3, True, True)],
)
def test_a_fire_that_sensors_agree_on_is_shown_and_its_alert_stands(
    tmp_path, burning, one_fails, live
):
    km = [*CENTRE, *ELSEWHERE, *SUBURB[:burning]]
    town = Town(tmp_path, km, [SUBURB[0], CENTRE[3]], range(4, len(km)), live)
    pm25 = air(BEFORE + 5, len(km))
    pm25[BEFORE:, 7:] = air(5, burning, 300, seed=3) / air(5, 1, 1, seed=3).clip(0.9, 1.1)
    if one_fails:
        pm25[BEFORE - 1 :, 4] = air(6, 1, 3000)[:, 0]
    for truth, (fire, centre) in zip(pm25[BEFORE:, 7:], town.play(pm25)[BEFORE:], strict=True):
        assert fire.pm25 == pytest.approx(truth.mean(), rel=0.2)
        assert not fire.disputed
        assert centre.pm25 < 30
    assert town.alerts() == ["raised"]
    town.play(air(4, len(km)))
    assert town.alerts() == ["raised", "cleared"]


@pytest.mark.parametrize(("before", "level", "hours"), [(3, 300, 6), (24, 100, 48)])
def test_a_fire_is_never_learned_as_the_sensors_bias(tmp_path, before, level, hours):
    town = Town(tmp_path, [*CENTRE, *SUBURB], [SUBURB[0]], range(4, 10), live=False)
    pm25 = air(before + hours, 10)
    pm25[before:, 4:] = air(hours, 6, level)
    shown = [fire.pm25 for (fire,) in town.play(pm25)]
    assert shown[before + 1 :] == pytest.approx(pm25[before + 1 :, 4:].mean(axis=1), rel=0.2)


@pytest.mark.parametrize(("sensors", "reference"), [(120, 10), (20, 300)])
def test_one_broken_reference_does_not_rescale_a_city(tmp_path, sensors, reference):
    town = Town(tmp_path, [(26, 26), *TWELVE], [TWELVE[11]], range(1, 13), live=False)
    pm25 = np.hstack([air(30, 1, reference, seed=2), air(30, 12, sensors)])
    shown = [far.pm25 for (far,) in town.play(pm25)]
    assert shown[2:] == pytest.approx(pm25[2:, 1:].mean(axis=1), rel=0.3)


def test_two_neighbours_that_fail_together_are_disbelieved_within_two_days(tmp_path):
    km = np.array(TWELVE) / 4 + 20
    town, pm25 = Town(tmp_path, km, [km[5]], range(12), live=False), air(72, 12)
    pm25[24:, 5:7] = np.random.default_rng(0).lognormal(8, 0.1, (48, 2)).round()
    estimates = [each for (each,) in town.play(pm25)[24:]]
    assert all(each.disputed or each.pm25 < 30 for each in estimates)
    assert (estimates[-1].pm25 < 30, estimates[-1].disputed) == (True, False)


def test_two_new_sensors_that_differ_give_a_map(tmp_path):
    town = Town(tmp_path, CENTRE[:2], [(19, 28)], range(2), live=False)
    for (estimate,) in town.play(air(6, 2) * [1, 3]):
        assert estimate.low < 20 < estimate.pm25 < 60 < estimate.high


def test_a_reference_that_lags_gives_way_to_the_sensor_beside_it(tmp_path):
    km = [CENTRE[0], (20.8, 30.5), *CENTRE[1:]]
    town, pm25 = Town(tmp_path, km, [CENTRE[0]], range(1, 5), live=False), air(BEFORE + 2, 5)
    pm25[BEFORE:] = air(2, 5, 300) * [np.nan, 1, 1, 1, 1]
    assert town.play(pm25)[-1][0].pm25 > 240


def test_references_that_come_two_hours_late_leave_the_same_history(tmp_path):
    def history(lag):
        town = Town(tmp_path / str(lag), [*CENTRE, *SUBURB], [SUBURB[0]], range(4, 10))
        pm25, late = air(BEFORE + 8, 10), [[]] * lag
        pm25[BEFORE : BEFORE + 5, 4:] = air(5, 6, 150)
        for values in pm25:
            readings, town.hours = town.readings(values), town.hours + 1
            late.append(readings[:4])
            town.pipeline.tick(at(town.hours))
            town.pipeline.send(readings=readings[4:] + late.pop(0))
        return [town.estimates(hour)[0].pm25 for hour in range(BEFORE, BEFORE + 5)]

    assert history(2) == pytest.approx(history(0), rel=0.01)


@pytest.mark.parametrize("broken", [[5], [5, 6], [0, 1, 4]])
@pytest.mark.parametrize("level", [400, 3000])
def test_a_sensor_broken_from_its_first_hour_never_reaches_the_map(tmp_path, broken, level):
    town = Town(tmp_path, TWELVE, [TWELVE[n] for n in broken], range(12), live=False)
    pm25 = air(30, 12)
    pm25[:, broken] = level * np.random.default_rng(0).lognormal(0, 0.1, (30, len(broken)))
    estimates = town.play(pm25)
    assert max(each.pm25 for hour in estimates for each in hour) < 30
    assert not any(each.disputed for each in estimates[-1])


@both_kinds
@pytest.mark.parametrize(
    ("live", "gap", "nothing"), [(True, 0, 0), (False, 0, [0, 0, 0.1, -1, 1]), (True, 9, 0)]
)
def test_zeros_at_every_station_never_pass_for_clean_air(tmp_path, low_cost, live, gap, nothing):
    town = Town(tmp_path, TWELVE[:5], [(22, 22), TWELVE[0], (45, 45)], low_cost, live)
    town.play(np.vstack([air(BEFORE, 5, 150), np.full((gap, 5), np.nan)]))
    for estimate in (each for hour in town.play(np.full((8, 5), nothing, float)) for each in hour):
        assert estimate.stale or cause(estimate) == "low-reading"
        assert estimate.high > 150
    assert set(town.alerts()) == {"raised"}


@both_kinds
def test_clean_air_that_reads_zero_is_clean_air(tmp_path, low_cost):
    town = Town(tmp_path, TWELVE[:5], [(22, 22)], low_cost, live=False)
    fading = np.maximum(air(24, 5, 6) - np.arange(24)[:, None] / 2, 0).round(1)
    for (estimate,) in town.play(fading)[-6:]:
        assert (estimate.pm25 < 1, estimate.stale, estimate.disputed) == (True, False, False)


@both_kinds
@pytest.mark.parametrize("stations", [[5], range(12)], ids=["one", "all"])
@pytest.mark.parametrize(("value", "hours"), [(450, 1), (999.9, 6), (500, 6)])
def test_a_leap_at_sound_stations_is_shown_or_disputed(tmp_path, low_cost, stations, value, hours):
    town = Town(tmp_path, TWELVE, [TWELVE[5]], low_cost, live=False)
    pm25 = air(BEFORE + hours, 12, 17)
    pm25[BEFORE:, stations] = value
    for (estimate,) in town.play(pm25)[BEFORE:]:
        assert estimate.pm25 > value / 2 or cause(estimate) == "high-reading"
        assert estimate.high >= value


@pytest.mark.parametrize("times", [3, 1 / 4])
def test_a_reference_that_is_always_off_is_allowed_for_in_its_cell_alone(tmp_path, times):
    town = Town(tmp_path, TWELVE, [TWELVE[5], (30.5, 26.5)], live=False)
    pm25 = air(72, 12, 60)
    usual, pm25[:, 5] = pm25.mean(axis=1), (pm25[:, 5] * times).round(1)
    for hour, (own, beyond) in [*enumerate(town.play(pm25))][BEFORE:]:
        assert own.low <= pm25[hour, 5] <= own.high
        assert own.high >= usual[hour]  # a low one is never sure that the air is clean
        assert beyond.pm25 == pytest.approx(usual[hour], rel=0.15)


@pytest.mark.parametrize("others", [0, 4])
@pytest.mark.parametrize("calm_hours", [0, BEFORE])
@pytest.mark.parametrize("apart_km", [0, 0.6], ids=["one cell", "two cells"])
def test_two_references_at_one_spot_that_disagree_are_disputed(
    tmp_path, others, calm_hours, apart_km
):
    pair = [(24.5, 30.5), (24.5 + apart_km, 30.5)]
    town = Town(tmp_path, [*pair, *CENTRE[:others]], pair, live=False)
    pm25 = air(calm_hours + 8, 2 + others, 15)
    pm25[calm_hours:, 1] = air(8, 1, 200)[:, 0]
    for read, estimates in zip(pm25[calm_hours:], town.play(pm25)[calm_hours:], strict=True):
        for estimate in estimates:
            assert estimate.disputed
            assert estimate.low <= read[0] < read[1] <= estimate.high


@both_kinds
@pytest.mark.parametrize("km_off", [20, 36])
def test_one_distant_station_does_not_clear_a_silent_citys_smog(tmp_path, low_cost, km_off):
    town = Town(tmp_path, [*CENTRE, (20.5 + km_off, 30.5)], [CENTRE[0], (17, 30)], low_cost)
    town.play(np.vstack([air(BEFORE, 5), air(6, 5, 200)]))
    for hour in town.play(np.column_stack([np.full((28, 4), np.nan), air(28, 1, 15)])):
        assert all(each.stale or each.high > 200 for each in hour)
    assert town.alerts() == ["raised"]


@pytest.mark.parametrize(
    "fog",
    [
        {"weather": {"humidity": 99}},
        {"weather": {"humidity": 93}},
        {"weather": {"condition": "foggy"}},
        {"humidity": [97] * 12},
    ],
)
def test_sensors_alone_in_fog_give_an_interval_that_holds_the_dry_air(tmp_path, fog):
    town = Town(tmp_path, TWELVE, [(26, 26)], range(12), live=False)
    (dry,) = town.play(
        air(BEFORE, 12, 17), weather={"humidity": 50} if "humidity" in fog else None
    )[-1]
    assert (dry.disputed, dry.pm25) == (False, pytest.approx(14.3, rel=0.1))
    for (estimate,) in town.play(102 * air(4, 12, 100) / air(4, 12, 100).mean(axis=0), **fog):
        assert estimate.low <= 17 < estimate.pm25 < 80
        assert estimate.high >= 102  # it may be smoke after all
        assert cause(estimate) == "fog"


def test_damp_smog_that_the_citys_references_confirm_is_not_disputed_by_other_towns(tmp_path):
    towns = [(100 + 10 * n, 26) for n in range(5)]
    town = Town(tmp_path, [*TWELVE, *towns], [(26, 26)], range(2, 12), live=False)
    town.play(air(BEFORE, 17, 30), weather={"humidity": 50})
    for level in (45, 70, 100, 140):
        smog = np.hstack([air(1, 12, level), air(1, 5, 20)])
        (estimate,) = town.play(smog, weather={"humidity": 93})[-1]
        assert not estimate.disputed


@pytest.mark.parametrize(("midnight", "apart"), [(4, 24), (12, 24), (3, 48)])
def test_a_days_mean_is_never_taken_for_an_hour(tmp_path, midnight, apart):
    town = Town(tmp_path, CENTRE, [CENTRE[0]], live=False)
    pm25 = air(midnight + apart + 1, 4)
    pm25[:, 0], pm25[midnight::apart, 0] = np.nan, [30, 34]
    for (estimate,), read in zip(town.play(pm25), pm25, strict=True):
        assert not estimate.measured
        assert estimate.pm25 == pytest.approx(read[1:].mean(), rel=0.1)
    assert {n for each in town.pipeline.samples() for n in each.stations.tolist()} == {1, 2, 3}


@pytest.mark.parametrize("gap", [23, 24, 25, 48])
def test_an_outage_of_whole_days_costs_an_hourly_station_no_reading(tmp_path, gap):
    town, pm25 = Town(tmp_path, CENTRE, [CENTRE[0]], live=False), air(3 + gap, 4)
    pm25[3:-1, 0] = np.nan
    assert town.play(pm25)[-1][0].measured


def test_later_evidence_revises_a_disputed_hour_live_but_not_in_a_replay(tmp_path):
    km = [*TWELVE, (25.2, 25.0), (24.0, 25.3)]
    pm25 = air(BEFORE + 8, 14)
    pm25[BEFORE:, 5] = air(8, 1, 400)[:, 0]
    pm25[BEFORE + 2 :, 12:] = air(6, 2, 400)
    for live in (True, False):
        town = Town(tmp_path / str(live), km, [TWELVE[5]], range(14), live)
        (first,) = town.play(pm25)[BEFORE]
        assert (cause(first), first.pm25 < 40) == ("high-reading", True)
        (last,) = town.estimates(BEFORE)
        assert (last.pm25 > 150, last.disputed) == (live, not live)


def test_readings_that_come_one_by_one_teach_what_one_batch_does(tmp_path):
    city, first = SimulatedCity(), REGION.hour_of(START)
    sensors = [s | {"kind": "low-cost"} if n % 3 == 0 else s for n, s in enumerate(city.stations())]
    whole = Pipeline(tmp_path / "whole", REGION, START, live=False, cells=[0])
    whole.send(stations=sensors)
    whole.play(city, range(first, first + 30))
    whole.live = True
    piecemeal, random = whole.copy(tmp_path / "piecemeal"), np.random.default_rng(0)
    for hour in range(first + 30, first + 40):
        readings = city.readings(hour) if hour < first + 34 else []
        for pipeline in (whole, piecemeal):
            pipeline.tick(REGION.start_of(hour + 1))
        whole.send(readings=readings)
        for each in random.permutation(readings):
            piecemeal.send(readings=[each])
    ours, theirs = (each.learner() for each in (whole, piecemeal))
    assert ours.state.scorecard.week.readings > 20
    assert max(ours.state.buffer.hours) == first + 33
    assert ours.forest.snapshot() == theirs.forest.snapshot()
    assert ours.state.buffer.model_dump_json() == theirs.state.buffer.model_dump_json()
    records = [find_track_record(each.store, REGION.name) for each in (whole, piecemeal)]
    assert records[0] == records[1]


def test_a_held_out_reference_is_scored_by_sensors_that_it_did_not_calibrate(tmp_path):
    def rows(gain):
        town = Town(tmp_path / str(gain), TWELVE, [(26, 26)], range(2, 12), live=False)
        town.play(air(48, 12, 60) * np.where(np.arange(12) == 0, gain, 1))
        samples = town.pipeline.samples()[-1]
        return samples.prior[:2], samples.kriged[:2]

    for plain, high in zip(rows(1), rows(1.6), strict=True):
        assert high[0] == pytest.approx(plain[0], rel=0.02)
        assert high[1] > 1.15 * plain[1]


def test_one_late_station_makes_only_what_it_alone_covers_stale(tmp_path):
    km = [(0, 0), (4, 0), (0, 4), (4, 4), (8, 2), (40, 2)]
    beside, remote, between = (0.6, 0.6), (41, 3), (2, 2)
    town = Town(tmp_path, km, [beside, remote, between, km[0]])
    table = air(8, len(km))
    table[-1, [0, 5]] = 999, np.nan  # one is flagged, and the remote one is an hour later still
    town.play(table)
    town.pipeline.tick(at(10))
    now = town.estimates(10)
    assert [each.stale for each in now] == [False, True, False, False]
    assert [each.evidence_age_hours for each in now] == [3, pytest.approx(4, abs=0.1), 3, 3]
    town.pipeline.tick(at(11))
    assert all(each.stale for each in town.estimates(11))


@pytest.mark.parametrize(("code", "low_cost"), [(999.9, []), (400, [0])])
@pytest.mark.parametrize("alone", [False, True])
def test_a_return_to_the_usual_air_does_not_confirm_a_doubted_reading(
    tmp_path, code, low_cost, alone
):
    km = [(0, 0), (4, 0), (0, 4), (4, 4), (8, 2), (8, 6)]
    town = Town(tmp_path, km, [km[0]], low_cost)
    table = air(14, len(km), level=12)
    table[-2] = np.nan if alone else table[-2]
    table[-2, 0] = code
    town.play(table)
    town.pipeline.tick(at(14.5))
    (estimate,) = town.estimates(12)
    assert estimate.pm25 < 30 or estimate.disputed
