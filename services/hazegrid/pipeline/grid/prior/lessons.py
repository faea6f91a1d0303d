"""What a region's stations teach of its prior, by how they differ from each other's word."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.geostat.kriging import Kriging, Observations
from hazegrid.pipeline.grid.evidence import Field
from hazegrid.pipeline.grid.gaps import fading, mean_of
from hazegrid.pipeline.grid.prior.land import Land
from hazegrid.pipeline.grid.prior.terms import TERMS, Terms

NUGGETS = np.array([0.005, 0.02, 0.06, 0.2, 0.6])
FIRST_NUGGET, FIRST_NUGGET_ROWS = 0.025, 30  # it stands for good with under three stations
NUGGET_HOURS, NUGGET_KEENNESS = 14 * 24, 30
LOW_COST_NOISE = 0.05
TYPICAL_WEIGHT = 0.15  # of a reading that is learned from: a plume teaches nothing of the rest
NOISE_PER_HOUR_BEHIND = 0.05
RECENT_HOURS, ROUGHNESS_HOURS, MOST_ROUGHNESS = 36, 12, 3
WHIM_HOURS, WHIM_MEMORY = 9, 2.5  # a front has its own axis and pace, for a few hours
RIDGE, WHIM_RIDGE = 0.005, 0.5
# Stations left out are further from the rest than most cells, and would overdo the majority.
MOST_WEIGHTS = np.where(np.equal(TERMS, "majority"), 0.3, 1.5)
LEAST_RESIDUAL = 0.4  # reweighting by residuals, down to this, makes a fit follow the median
LEAST_HOURS_FOR_LAND = 48

NOTES = 3 + len(NUGGETS) + len(TERMS)


class Notes(NamedTuple):
    """By station; or by hour and station. All but `roughness` are NaN for a plume or a gap."""

    roughness: Array  # its surprise, over the usual one of that hour
    kriged: Array  # the root that the others gave it
    residual: Array
    errors: Array  # [..., nugget]
    terms: Array  # [..., term]

    @classmethod
    def unpacked(cls, table: Array) -> Self:
        errors, terms = table[..., 3 : -len(TERMS)], table[..., -len(TERMS) :]
        return cls._make([*np.moveaxis(table[..., :3], -1, 0), errors, terms])


class Lesson(BaseModel):
    """Drawn from weeks of notes, every few hours."""

    nugget: float
    weights: Packed  # of the terms
    lasting_terms: Packed  # [station, term]
    lasting_residuals: Packed
    land: Land = Land()

    @classmethod
    def of(cls, notes: Notes) -> Self:
        """A site's lasting gap is its own. It is taken out, or a few sites would sway the fit."""
        errors = mean_of(notes.errors[-NUGGET_HOURS:].reshape(-1, len(NUGGETS))) + 1e-9
        nugget = np.average(np.log(NUGGETS), weights=(errors.min() / errors) ** NUGGET_KEENNESS)
        terms, residuals = mean_of(notes.terms, doubt=3), mean_of(notes.residual, doubt=3)
        labelled = np.isfinite(notes.residual)
        x, y = (notes.terms - terms)[labelled], (notes.residual - residuals)[labelled]
        nugget += (np.log(FIRST_NUGGET) - nugget) * FIRST_NUGGET_ROWS / (FIRST_NUGGET_ROWS + len(y))
        weights = np.zeros(len(TERMS))
        for _ in range(2):
            worth = _worth(notes.kriged[labelled], y - x @ weights)
            # While the rows are few, the ridge is stronger.
            ridge = (RIDGE + 10 / (len(y) + 1)) * (worth @ y**2) + 1e-9
            weights = np.linalg.solve(x.T * worth @ x + ridge * np.eye(len(TERMS)), y * worth @ x)
        return cls(
            nugget=np.exp(nugget), weights=weights, lasting_terms=terms, lasting_residuals=residuals
        )

    def land_from(self, layers: Array, notes: Notes, km: Array, homes: Array) -> Land:
        known = np.isfinite(notes.residual).sum(axis=0) >= LEAST_HOURS_FOR_LAND
        if (count := known.sum()) < 2:
            return Land()
        weights = np.zeros((len(km), len(km)))
        kriging = Kriging(Observations(km[known], np.zeros(count), np.full(count, self.nugget)))
        weights[np.ix_(known, known)] = kriging.left_out().weights
        lasting = self.lasting_residuals - self.lasting_terms @ self.weights
        return Land.of(layers, homes, np.where(known, lasting, np.nan), weights)


class Tuning:
    """A lesson, brought up to date by the hours just before the one that is estimated."""

    def __init__(self, lesson: Lesson, recent: Notes) -> None:
        self.lesson = lesson
        fade = fading(len(recent.roughness), ROUGHNESS_HOURS)
        self._roughness = 1 + mean_of(recent.roughness - 1, fade, doubt=3)

        stations = len(lesson.lasting_residuals)  # newer ones have no lasting part yet
        last = np.s_[-WHIM_HOURS:, :stations]
        kriged, y, x = recent.kriged[last], recent.residual[last], recent.terms[last]
        x = np.nan_to_num(x - lesson.lasting_terms)
        y = y - lesson.lasting_residuals - x @ lesson.weights
        worth = np.nan_to_num(_worth(kriged, y)) * fading(len(y), WHIM_MEMORY)
        rows = np.dstack([x, np.nan_to_num(y)]).transpose(1, 2, 0)
        self._sums = np.zeros((len(self._roughness), len(TERMS) + 1, len(TERMS) + 1))
        self._sums[:stations] = rows * worth.T[:, None] @ rows.transpose(0, 2, 1)

    def known(self, field: Field) -> Observations:
        """A station that has lately strayed from its neighbours counts for less."""
        own = _noise(field, self.lesson.nugget)
        noise = own * self._roughness[field.numbers] ** np.where(field.reference, 1.2, 2)
        behind = field.age - field.age.min()
        return Observations(field.km, field.pm25, noise + NOISE_PER_HOUR_BEHIND * behind)

    def weights(self, without: Array | None = None) -> Array:
        """Of the terms; or a row of them for each of some stations, left out."""
        sums = self._sums.sum(axis=0) - (0 if without is None else self._sums[without])
        ridge = (WHIM_RIDGE * sums[..., -1:, -1:].clip(0) + 1e-6) * np.eye(len(TERMS))
        whim = np.linalg.solve(sums[..., :-1, :-1] + ridge, sums[..., :-1, -1:])
        return np.asarray((self.lesson.weights + whim[..., 0]).clip(-MOST_WEIGHTS, MOST_WEIGHTS))

    def notes(self, field: Field, wind: Array) -> Array:
        """[station, note], for the stations that reported in one hour."""
        notes = np.full((len(field), NOTES), np.nan)
        if len(field) < 3:
            return notes
        plain = self._trial(field, NUGGETS[len(NUGGETS) // 2])
        roughness = abs(plain.surprises()) * np.sqrt(plain.precisions) + 1e-6
        notes[:, 0] = np.minimum(roughness / roughness.mean(), MOST_ROUGHNESS)

        reach = (kriging := Kriging(self.known(field))).left_out()
        errors = (abs(self._trial(field, nugget).surprises()) for nugget in NUGGETS)
        terms = Terms(kriging, field.before, wind).at(reach)
        columns = np.column_stack([reach.roots, kriging.surprises(), *errors, terms])
        typical = field.weight >= TYPICAL_WEIGHT
        notes[typical, 1:] = columns[typical]
        return notes

    def _trial(self, field: Field, nugget: float) -> Kriging:
        """Without roughness, which a station's own past has a hand in."""
        return Kriging(Observations(field.km, field.pm25, _noise(field, nugget)))


def _noise(field: Field, nugget: float) -> Array:
    return np.asarray((nugget + LOW_COST_NOISE * ~field.reference) / field.weight)


def _worth(roots: Array, residuals: Array) -> Array:
    """An error in the root costs more in dirty air."""
    return np.asarray((roots.clip(0) + 1) / np.maximum(abs(residuals), LEAST_RESIDUAL))
