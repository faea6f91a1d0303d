"""The photo model and the kriging of photos, on features made up to a known truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.geostat.space_time import RANGE_KM
from hazegrid.photo.honesty import HonestyTest
from hazegrid.photo.model import PhotoMeasurement, PhotoModel
from hazegrid.photo.table import LEARNED_FEATURES, NO_EXTRACTOR, PhotoTable
from hazegrid.pipeline.grid.local.photos import PhotoObservations


class World:
    """Each view and each device shifts the features by far more than the air does."""

    def __init__(self, signal=1.0, humid=0.0, seed=0):
        self.random, self.signal, self.humid = np.random.default_rng(seed), signal, humid
        self.scenes, self.cameras = self.random.normal(0, 2, (2, 20, 8))

    def photo(self, day, view, device=None, **known):
        device = view if device is None else device
        humidity = self.random.uniform(30, 95)
        swelling = -np.log(1.1 - humidity / 100)
        air = 3.5 + self.humid * swelling + self.random.normal(0, 0.5)
        features = self.scenes[view] + self.cameras[device] + self.random.normal(0, 0.3, 8)
        features[:4] += self.signal * air + swelling
        settings = {"hour": 24 * day, "day": day, "device": device, "view": view, "km": (0, 0)}
        light = {"features": features, "sun_degrees": 30, "humidity": humidity}
        return PhotoTable.one(
            descriptor=[], **settings, **light, **{"log_pm25": air, "labelled": True} | known
        )

    def history(self, days=20, views=6):
        rows = [self.photo(d, v) for d in range(days) for v in range(views) for _ in range(2)]
        return sum(rows, PhotoTable())


def test_a_labelled_view_is_read_without_bias_and_its_error_is_true():
    world = World()
    history = world.history()
    model, rows = PhotoModel.fit(history), [world.photo(99, 0) for _ in range(150)]
    found = [model.measure(photo, history) for photo in rows]
    truth, air = sum(rows, PhotoTable()).log_pm25, np.array([each.log_pm25 for each in found])
    assert np.polyfit(truth, air, 1)[0] == pytest.approx(1, abs=0.1)
    assert np.std(air - truth) < found[0].error < 1.5 * np.std(air - truth)


def test_a_new_view_has_little_weight_until_it_has_been_repeated():
    world = World()
    history = world.history()
    model, first = PhotoModel.fit(history), world.photo(99, 10)
    alone = model.measure(first, history)
    assert alone is None or alone.error > 0.8  # scenes differ too much
    repeats = sum((world.photo(day, 10, labelled=False) for day in range(20)), PhotoTable())
    own, borrowed = (model.measure(s, history + repeats) for s in (first, world.photo(99, 10, 11)))
    assert own.log_pm25 == pytest.approx(first.log_pm25[0], abs=2 * own.error)
    assert own.error < borrowed.error


@pytest.mark.parametrize("seed", range(5))
def test_photos_that_show_only_the_humidity_earn_nothing(seed):
    model = PhotoModel.fit(World(signal=0, humid=1, seed=seed).history())
    assert (model.kinds, model.scores["labelled_view"].photos) == (set(), 240)


def test_two_days_are_too_few_however_many_photos():
    assert not PhotoModel.fit(World().history(days=2, views=20)).kinds


def test_a_change_of_network_loses_neither_the_photos_nor_the_model():
    world = World(signal=0.3)

    def examined(photos, extractor):
        noise = world.random.normal(extractor, 0.5, (len(photos), LEARNED_FEATURES))
        learned = (photos.log_pm25[:, None] + noise).astype(np.float16)
        numbers = np.full(len(photos), extractor, np.uint32)
        return photos.model_copy(update={"learned": learned, "extractor": numbers})

    def error(extractor, history):
        photo = world.photo(99, 0)
        found = PhotoModel.fit(history).measure(examined(photo, extractor), history)
        assert found.log_pm25 == pytest.approx(photo.log_pm25[0], abs=3 * found.error)
        return found.error

    old, new = examined(world.history(), 1), examined(world.history(), 3)
    assert error(1, old) < error(3, old) / 2
    assert error(3, old) == pytest.approx(error(NO_EXTRACTOR, old), rel=0.3)
    assert error(3, old + new) < error(3, old) / 2


def test_a_liar_who_is_steady_for_a_day_earns_no_trust_by_that():
    def log_odds(biases):
        random, test, total = np.random.default_rng(0), HonestyTest(), 0.0
        for day, bias in enumerate(biases):
            for hour in range(24 * day, 24 * day + 11):
                photo = PhotoMeasurement(4 + bias + random.normal(0, 0.55), 0.65, 0.15)
                test, change, _ = test.update(photo, PhotoMeasurement(4, 0.25), hour)
                total += change
        return total

    assert log_odds([0] * 12) > 4
    assert log_odds([-0.4, -0.4, -0.4, 1.2] * 3) < -4


def test_a_photo_tells_more_of_distant_places_while_the_stations_are_silent():
    km, one = np.array([[0, 0], [8, 0]]), photos([[0, 0]])
    usual, silent = (one.local_estimate(km, np.zeros(1), spread).precision for spread in (0, 0.5))
    assert (silent[0], silent[1] > 2 * usual[1]) == (pytest.approx(usual[0]), True)


def photos(km, age=0, doubt=0.0, lasting=0.0):
    ones = np.ones(len(km))
    return PhotoObservations(
        np.array(km, float), age * ones, 0.09 * ones, doubt * ones, lasting * ones, ones
    )


def estimate_here(photos):
    estimate = photos.local_estimate(np.zeros((1, 2)), np.zeros(len(photos)))
    return estimate.residual[0], estimate.precision[0] * 0.09


def test_a_photo_fades_with_distance_and_age():
    km = np.array([[0, 0], [2, 0], [5, 0], [20, 0], [RANGE_KM, 0]])
    fresh, old = (photos([[0, 0]], age).local_estimate(km, np.zeros(1)).precision for age in (0, 2))
    assert fresh[0] == pytest.approx(1 / 0.09)
    assert (np.diff(fresh) < 0).all()
    assert (fresh[-1], old[0] < fresh[0] / 4) == (0, True)


@given(st.integers(1, 60))
def test_a_cells_crowd_counts_at_most_twice(count):
    assert estimate_here(photos([[0, 0]] * count)) == pytest.approx(
        (1, 2 * count / (count + 1)), 1e-4
    )


def test_hours_add_up_unless_they_repeat_one_error():
    fresh, same = (
        estimate_here(photos([[0, 0]] * 4, np.arange(4), lasting=s))[1] for s in (0, 0.9)
    )
    assert fresh > 1.1 * same


@pytest.mark.parametrize("side", [3, 40])
def test_new_devices_everywhere_count_for_less_than_one_proven_one(side):
    km = np.argwhere(np.ones((side, side))) - side // 2
    gap, precision = estimate_here(photos(km, doubt=4))
    assert 0 < gap * precision < 0.1
