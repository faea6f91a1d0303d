"""What a contributor is told that each contribution did, and what it earns."""

from types import SimpleNamespace

import numpy as np
import pytest

from hazegrid.domain.devices import device_code
from hazegrid.messages.crowd import StationHour
from hazegrid.messages.photos import PhotoUse
from hazegrid.messages.progress import DeviceReply
from hazegrid.photo.model import PhotoMeasurement
from hazegrid.pipeline.crowd.checks import Contribution, PendingChecks
from hazegrid.pipeline.crowd.devices import BURST_FLOOR, NEWCOMER, Devices
from hazegrid.pipeline.crowd.trainer import PhotoTrainer
from tests.support.cities import BETWEEN, MIDDLE, STATIONS, all_read, at, town
from tests.support.photos import CAMERAS, post
from tests.support.pipeline import Pipeline

TOWN = town()
NOW = TOWN.hour_of(at(0))
USUAL, CLEAN, DIRTY = 45, 5, 140  # µg/m³, where the norm is 4 on the log scale
AT_THE_STATION, FAR = {"km": (0, 0)}, {"km": (9, 0)}


class Newcomer:
    """One device, whose contributions are checked hour by hour."""

    def __init__(self, others_before=0):
        self.devices, self.checks, self.hour = Devices(), PendingChecks(), NOW
        for code in [*map(str, range(others_before)), "me"]:
            self.device = self.devices.admit(code, at(0), 0, TOWN, NOW)

    def send(self, pm25, *contributions):
        """Returns the code and the points of each type of contribution."""
        hour, self.hour = self.hour, self.hour + 1
        for cell, fields in enumerate(contributions):
            self.checks.add(hour, cell, Contribution(device="me", **FAR | fields), now=hour)
        readings = {"km": np.zeros((1, 2)), "pm25": np.array([pm25], float), "noise": np.ones(1)}
        stations = StationHour(region="town", settings=TOWN, hour=hour, norm=4, **readings)
        self.checks.run({hour: stations}, self.devices, now=hour + 3)
        checks = (each for each in self.standing.checks if each.time == TOWN.start_of(hour))
        return {each.type: (each.code, each.points) for each in checks}

    @property
    def standing(self):
        return self.devices.standing("me", TOWN, self.hour, with_checks=True)


def reading(log_pm25):
    return {"photo": PhotoMeasurement(log_pm25=log_pm25, error=0.2)}


@pytest.mark.parametrize("hours", [1, 12])
def test_smoke_that_no_station_sees_lowers_trust_and_stops_no_points(hours):
    phone = Newcomer()
    for _ in range(hours):
        assert phone.send(CLEAN, {"report": "smoke"}) == {"smoke": ("unconfirmed", 0)}
    assert phone.device.reputation < NEWCOMER - 0.25 * hours
    assert (phone.standing.pause, phone.standing.reports_ignored) == (None, hours == 12)
    assert phone.send(USUAL, AT_THE_STATION) == {"photo": ("teaches", 5)}
    assert (phone.standing.points, len(phone.standing.checks)) == (5, min(hours + 1, 8))


def test_the_last_of_a_crowd_of_newcomers_has_little_trust_and_earns_points():
    phone = Newcomer(others_before=99)
    assert phone.device.reputation == BURST_FLOOR
    assert phone.send(USUAL, AT_THE_STATION) == {"photo": ("teaches", 5)}


@pytest.mark.parametrize(
    ("sent", "results"),
    [
        ([FAR], {"photo": ("no-estimate", 0)}),
        ([reading(5)], {"photo": ("agreed", 5)}),
        ([reading(5) | {"km": (2, 0)}], {"photo": ("agreed", 2)}),
        ([reading(2) | AT_THE_STATION, FAR], {"photo": ("disagreed", 0)}),
        (
            [{"report": "jam"}, {"report": "haze"}],
            {"jam": ("unconfirmed", 0), "haze": ("agreed", 1)},
        ),
        ([AT_THE_STATION, {"report": "haze"}], {"photo": ("teaches", 5), "haze": ("outdone", 0)}),
    ],
)
def test_each_result_says_what_was_earned(sent, results):
    assert (phone := Newcomer()).send(DIRTY, *sent) == results
    assert phone.standing.points == sum(points for _, points in results.values())


def test_an_hour_with_no_readings_ends_as_unchecked_and_its_result_expires():
    phone = Newcomer()
    phone.checks.add(NOW, 0, Contribution(device="me", **FAR), now=NOW)
    phone.checks.run({}, phone.devices, now=NOW + 49)
    assert [each.code for each in phone.standing.checks] == ["unchecked"]
    phone.devices.age(73, TOWN, NOW + 73)
    assert phone.standing.checks == []


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("photos-disagreed", lambda phone: phone.send(CLEAN, reading(6))),
        ("copy-or-travel", lambda phone: phone.device.penalise()),
        ("blocked", lambda phone: phone.device.block()),
    ],
)
def test_a_pause_gives_its_cause_and_ends_when_it_says(code, cause):
    (phone := Newcomer()).send(CLEAN, {"report": "smoke"})
    cause(phone)
    assert phone.send(USUAL, AT_THE_STATION) == {"photo": ("paused", 0)}
    pause = phone.standing.pause
    assert pause.code == code
    hours = TOWN.hour_of(pause.until) - phone.hour
    assert 0 < hours <= 13 * 24
    for _ in range(hours):
        assert phone.standing.pause is not None
        phone.devices.age(1, TOWN, NOW)
    assert phone.send(USUAL, AT_THE_STATION) == {"photo": ("teaches", 5)}


def test_a_photo_is_told_what_is_kept_and_earns_what_it_was_told(tmp_path):
    live, station = Pipeline(tmp_path, TOWN, at(-7.5)), {n: MIDDLE[n] for n in ("lat", "lon")}
    live.send(stations=STATIONS, readings=[r for h in (-11, -10) for r in all_read(h)])
    sent = [("near", station, -8), ("far", BETWEEN, -8), ("late", station, -11)]
    sent += [("far", BETWEEN, -8)] * 3
    verdicts = [
        post(live, CAMERAS[len(device)].photo(20 + 30 * n, 50, n), device, time=at(hours), **place)
        for n, (device, place, hours) in enumerate(sent)
    ]
    assert [(each.use.kept, each.use.can_earn_points) for each in verdicts] == [
        *[("training", True), ("baseline", False), ("training", False)],
        *[("baseline", False), ("baseline", False), ("no", False)],
    ]
    assert ["no points" in each.reason for each in verdicts] == [False] + [True] * 5

    def results():
        for device in ("near", "far", "late"):
            live.ask("show", device_code(device), at(0))
            (standing,) = live._last(DeviceReply).devices
            yield from ((check.code, check.points) for check in standing.checks)

    assert [*results()] == [("waiting", 0), ("waiting", 0), ("late", 0)]
    live.send(readings=all_read(-8))
    for hours in (-7, -6, -5, -4):
        live.tick(at(hours))
    assert [*results()] == [("teaches", 5), ("no-estimate", 0), ("late", 0)]
    live.ask("show", None, at(0))  # a list of 1,000 devices must fit in a message
    assert [each.checks for each in live._last(DeviceReply).devices] == [[]] * 3


def test_a_device_whose_points_are_paused_is_promised_none(tmp_path):
    live, station = Pipeline(tmp_path, TOWN, at(-7.5)), {n: MIDDLE[n] for n in ("lat", "lon")}
    live.send(stations=STATIONS, readings=[r for h in (-11, -10) for r in all_read(h)])
    first, second = (CAMERAS[0].photo(pm25, 50, seed) for seed, pm25 in enumerate((20, 90)))
    assert post(live, first, "owner", time=at(-8), **station).use.can_earn_points
    assert post(live, first, "copier", time=at(-8), **station).code == "seen-before"
    own = post(live, second, "copier", time=at(-8), **station)
    assert (own.use.kept, own.use.can_earn_points) == ("training", False)


@pytest.mark.parametrize(
    ("kinds", "near", "code", "words"),
    [
        ([], False, "no-photo-model", "There is no photo model here yet."),
        (["labelled_view"], False, "no-photo-model", "The photo model here cannot read this kind"),
        (["labelled_view"], True, "new-view", "This view has too few photos from other days."),
        (["repeated_view"], False, "new-view", "This view has too few photos from other days."),
    ],
)
def test_a_photo_with_no_estimate_is_told_the_models_true_state(kinds, near, code, words):
    (trainer := PhotoTrainer()).model = SimpleNamespace(kinds=set(kinds))
    use = PhotoUse(kept="baseline", model_ready=bool(kinds), can_earn_points=near)
    refused = trainer.refusal(use, near, 1)
    assert (refused.code, refused.reason[: len(words)]) == (code, words)
