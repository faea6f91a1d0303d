"""A Gaussian process that reads the log concentration from one camera's measures of haze.

It starts from physics: the concentration is in proportion to the optical depth in blue light, in
which objects are darkest and their own colour matters least. It then learns the camera's offset,
how that drifts with the seasons and a soiling lens, and what the sun, the cloud and the humidity do
to the depth. See Rasmussen and Williams, Gaussian Processes for Machine Learning, chapters 2 and 5.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.cameras import FOG_HUMIDITY
from hazegrid.photo.anomalies import light_and_swelling
from hazegrid.photo.camera.view import BLUE, SECTORS
from hazegrid.photo.model import NO_STATION_BIAS, PhotoMeasurement

# Variances are multiples of that of the noise, which is fitted. The first three are for each unit
# squared of a typical column.
HAZE_VARIANCE, SKY_VARIANCE, WEATHER_VARIANCE = 50, 30, 15
OFFSET_VARIANCE, DRIFT_VARIANCE, DRIFT_HOURS = 50, 1, 20 * 24
LASTING_NOISE, LASTING_HOURS = 0.3, 8  # the share of the noise that nearby hours have in common
UNSEEN_AIR_VARIANCE = 3  # what the air adds to that, for a model that is shown no frames
PRIOR_NOISE, PRIOR_HOURS = 0.2, 4  # until there are many hours, the noise is shrunk towards this
MIN_ERROR = 0.15  # a few days cannot show every kind of weather
EXTRAPOLATION_ERROR = 0.3  # for each unit of `CameraModel.excess`
RANGE_IN_ERRORS = 4  # the range of an hour's frames spans this many standard errors of their mean
LASTING_ERROR = 0.5  # the share of a reading's error variance that the next hour's repeats

# Little is asked before a camera is used, because its held-out error then sets its weight.
MIN_HOURS, MIN_DAYS, MIN_CORRELATION = 8, 2, 0.3
MIN_PERSISTENCE = 0.4  # real haze has a higher correlation from one hour to the next
BEYOND_CHANCE = 3.0  # standard errors, which a correlation must reach if the haze does not persist
DAYS_TO_VALIDATE, MIN_SKILL, MAX_ERROR = 5, 0.2, 0.5
RECENT_DAYS, VALID_HOURS = 3, 30 * 24  # its last days must be good too, and must not be older
STATION_SHARE = 0.25  # if this share of the labels is a station's own readings, only they are used


class CameraHours(BaseModel):
    """The means of one camera's frames, with a row for each hour, oldest first."""

    hour: Packed = np.zeros(0, int)
    day: Packed = np.zeros(0, int)  # the date's ordinal, in the region's time zone
    frames: Packed = np.zeros(0, int)
    haze: Packed = np.zeros((0, SECTORS, 3))  # these two are as `View.measure` gives them
    sky: Packed = np.zeros((0, 5))
    extremes: Packed = np.zeros((0, 2))  # the least and the greatest `depth` of a frame
    sun: Packed = np.zeros((0, 3))  # a unit vector towards it: east, north and up
    humidity: Packed = np.zeros(0)  # relative, in per cent; NaN if unknown
    log_pm25: Packed = np.zeros(0)  # from the stations; NaN if they were silent
    at_station: Packed = np.zeros(0, bool)  # `log_pm25` is a nearby station's own reading

    def __len__(self) -> int:
        return len(self.hour)

    def only(self, rows: Array | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in self})

    def with_frame(self, hour: int, day: int, **measures: Any) -> Self:
        """Adds a frame's `haze`, `sky`, `sun` and `humidity` to the means of its hour."""
        columns, row = dict(self), int(np.searchsorted(self.hour, hour))
        if hour not in self.hour:
            new: dict[str, Any] = {
                "hour": hour,
                "day": day,
                "frames": 0,
                "log_pm25": np.nan,
                "at_station": False,
            }
            new["extremes"] = np.inf, -np.inf
            columns = {n: np.insert(c, row, (new | measures)[n], axis=0) for n, c in self}
        columns = {name: column.copy() for name, column in columns.items()}
        columns["frames"][row] += 1
        share, haze = 1 / columns["frames"][row], np.broadcast_to(measures["haze"], (SECTORS, 3))
        for name in ("sky", "sun"):
            columns[name][row] += share * (measures[name] - columns[name][row])
        # A station's hour is a plain mean. One of logs would make little of some minutes of smoke.
        columns["haze"][row] = np.log(
            share * np.exp(haze) + (1 - share) * np.exp(columns["haze"][row])
        )
        depth, (least, greatest) = haze[:, BLUE].mean(), columns["extremes"][row]
        columns["extremes"][row] = min(least, depth), max(greatest, depth)
        return type(self)(**columns)

    def labelled(self) -> Self:
        """Returns the hours to learn from.

        When a camera's own station is silent, the map there is a guess from farther away. It must
        not teach the camera, which is then the better witness.
        """
        known = np.isfinite(self.log_pm25) & ~(self.humidity > FOG_HUMIDITY)
        has_station = (at_station := known & self.at_station).sum() >= STATION_SHARE * known.sum()
        return self.only(at_station if has_station else known)

    def persists(self) -> bool:
        """Whether the haze changes slowly, as the air does. Telling that needs no station."""
        steps = np.diff(self.depth)[np.diff(self.hour) == 1]
        return bool(len(steps) and np.mean(steps**2) < 2 * (1 - MIN_PERSISTENCE) * self.depth.var())

    @property
    def depth(self) -> Array:
        """The log of the optical depth in blue light."""
        return np.asarray(self.haze[:, :, BLUE].mean(axis=1))


class CameraScore(NamedTuple):
    """How well a camera has read the air on days that it did not learn from."""

    hours: int
    days: int
    at_station: bool = False  # it was compared with a station's readings, and not with the map
    correlation: float | None = None  # of its optical depth with the log concentration
    error: float | None = None  # the root mean square, on the log scale; None until it is used
    skill: float | None = None  # the share that its frames remove of a blind guess's squared error
    validated: bool = False


class CameraModel:
    """A camera's fitted model. Fitting takes milliseconds, so a model is never stored."""

    def __init__(self, hours: CameraHours, now: int) -> None:
        known = self._known = hours.labelled()
        self.score = CameraScore(
            len(known), len(np.unique(known.day)), bool(known.at_station.any())
        )
        if self.score.hours < MIN_HOURS or self.score.days < MIN_DAYS:
            return
        if min(known.depth.std(), known.log_pm25.std()) < 1e-6:
            return
        correlation = float(np.corrcoef(known.depth, known.log_pm25)[0, 1])
        self.score = self.score._replace(correlation=correlation)
        by_chance = 0 if hours.persists() else BEYOND_CHANCE / np.sqrt(len(known))
        if correlation < max(MIN_CORRELATION, by_chance):
            return
        covariance = self._covariance(known, self._inputs(known))
        self._fit = _Fit.of(covariance, known.log_pm25 - known.depth, known.day)
        blind = _in_time(known, known, UNSEEN_AIR_VARIANCE + LASTING_NOISE)
        guesses = _Fit.of(blind, known.log_pm25, known.day)
        error = float(np.sqrt(np.mean(self._fit.errors**2)))
        skill = 1 - error**2 / max(float(np.mean(guesses.errors**2)), 1e-12)
        recent = self._fit.errors[known.day >= np.unique(known.day)[-RECENT_DAYS:][0]]
        is_good = skill >= MIN_SKILL and max(error, np.sqrt(np.mean(recent**2))) <= MAX_ERROR
        is_proven = self.score.days >= DAYS_TO_VALIDATE and now - known.hour[-1] <= VALID_HOURS
        self.score = self.score._replace(
            error=error, skill=skill, validated=bool(is_good and is_proven)
        )

    def read(self, hour: CameraHours) -> PhotoMeasurement | None:
        """Estimates the log concentration in a table's only hour, if the camera may be used yet.

        The error grows for a frame that is unlike those learned from, or that is long after them,
        and for an hour whose frames differ.
        """
        if self.score.error is None:
            return None
        fit, inputs, beyond = self._fit, self._inputs(hour), self.excess(hour)
        # Beyond the haze that it was learned from, a correction could cancel the physical slope and
        # hide smoke. So one that lowers the reading stops growing at that edge, and then fades.
        within = 1 - beyond / (hour.depth[0] - self._known.depth.mean()) if beyond else 1
        (between,), (at_edge,) = (self._covariance(hour, inputs * share) for share in (1, within))
        own = _in_time(hour, hour, LASTING_NOISE).item() + (inputs**2).sum()
        variance = fit.noise * (own + 1 - LASTING_NOISE - between @ fit.inverse @ between)
        variance = max(variance + (np.ptp(hour.extremes) / RANGE_IN_ERRORS) ** 2, MIN_ERROR**2)
        value = (
            hour.depth[0]
            + fit.mean
            + max(between @ fit.weights, np.exp(-beyond) * at_edge @ fit.weights)
        )
        found = PhotoMeasurement(float(value), float(variance) ** 0.5, LASTING_ERROR)
        found = found.with_bias((EXTRAPOLATION_ERROR * beyond) ** 2)
        return found if self.score.at_station else found.with_bias(NO_STATION_BIAS**2)

    def excess(self, hour: CameraHours) -> float:
        """Returns how far an hour's `depth` is above any that the camera has learned from."""
        return max(float(hour.depth[0] - self._known.depth.max()), 0)

    def _covariance(self, hours: CameraHours, inputs: Array) -> Array:
        """Returns [hour, known hour], without the noise that no two hours share."""
        by_frames = inputs @ self._inputs(self._known).T
        return np.asarray(by_frames + _in_time(hours, self._known, LASTING_NOISE))

    def _inputs(self, hours: CameraHours) -> Array:
        """Returns [hour, input], centred on the known hours and scaled by the prior variances."""
        usual = np.ma.masked_invalid(_columns(self._known)).mean(axis=0).filled(np.nan)
        return np.asarray(np.nan_to_num(_columns(hours) - usual))


class _Fit(NamedTuple):
    """A Gaussian process that has been conditioned on some targets."""

    mean: float
    inverse: Array  # of the covariance
    weights: Array
    errors: Array  # of each target, when its whole day is left out
    noise: float  # the variance for which those errors are of the expected size

    @classmethod
    def of(cls, covariance: Array, targets: Array, days: Array) -> Self:
        inverse = np.linalg.inv(covariance + (1 - LASTING_NOISE) * np.eye(len(targets)))
        weights = inverse @ (targets - targets.mean())
        errors, variances = np.zeros((2, len(targets)))
        for day in np.unique(days):
            rows = np.flatnonzero(days == day)
            left_out = np.linalg.inv(inverse[np.ix_(rows, rows)])
            errors[rows], variances[rows] = left_out @ weights[rows], left_out.diagonal()
        total = (errors**2 / variances).sum() + PRIOR_HOURS * PRIOR_NOISE**2
        return cls(targets.mean(), inverse, weights, errors, total / (len(errors) + PRIOR_HOURS))


def _columns(hours: CameraHours) -> Array:
    elevation = np.degrees(np.arcsin(hours.sun[:, 2].clip(0, 1)))
    weather = np.column_stack([hours.sun[:, :2], *light_and_swelling(elevation, hours.humidity)])
    groups = hours.haze.reshape(len(hours), -1), hours.sky, weather
    pairs = zip(groups, (HAZE_VARIANCE, SKY_VARIANCE, WEATHER_VARIANCE), strict=True)
    return np.hstack([group * np.sqrt(variance / group.shape[1]) for group, variance in pairs])


def _in_time(some: CameraHours, others: CameraHours, lasting: float) -> Array:
    """Returns the covariance of the offset, its drift, and the noise that lasts some hours."""
    apart = np.abs(some.hour[:, None] - others.hour)
    drift = DRIFT_VARIANCE * np.exp(-apart / DRIFT_HOURS)
    return np.asarray(OFFSET_VARIANCE + drift + lasting * np.exp(-apart / LASTING_HOURS))
