"""Turns each cell's fused distribution into the published value, interval, level and sources."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.disputes import UNDISPUTED
from hazegrid.domain.quantiles import HIGH, LEVELS, LOW, MEDIAN, interpolate_rows
from hazegrid.domain.scales import SCALES
from hazegrid.domain.sources import PRIOR
from hazegrid.messages.fuser import Prediction
from hazegrid.messages.public import Estimates
from hazegrid.pipeline.fuser.mixture import TIE_BREAK, Mixture

# The probability that each quantile stands for, when they are averaged to give the mean.
WEIGHTS = np.diff(np.concatenate([[0], (LEVELS[1:] + LEVELS[:-1]) / 2, [1]]))


def estimates_of(prediction: Prediction, moves: Array) -> Iterator[Estimates]:
    """Builds each tile's public `Estimates` message from the learner's prediction.

    `moves` [cell, source] is how far each source shifts each cell's log concentration. All of a
    cell's fields come from one distribution, so they agree with each other.
    """
    start, moves = prediction.start.astype(float), moves.astype(float)
    logs = (start + moves.sum(axis=1))[:, None] + prediction.quantile_offsets
    values, age = from_log(logs), prediction.age.astype(float).round(1)
    scale, pm25 = SCALES[prediction.metadata.scale], values[:, MEDIAN].round(1)
    interval, mean, tops = values[:, [LOW, HIGH]], values @ WEIGHTS, to_log(scale.level_tops)
    below_tops = interpolate_rows(tops, logs + TIE_BREAK, LEVELS)
    lower, higher = prediction.could_be_low, prediction.could_be_high
    if (mixed := np.isfinite(lower) | np.isfinite(higher)).any():
        mixture = Mixture.of(logs[mixed], lower[mixed], higher[mixed])
        interval[mixed] = from_log(mixture.quantiles(LEVELS[[LOW, HIGH]]))
        mean[mixed] = (mean[mixed] + mixture.mean_shift).clip(min=0)
        below_tops[mixed] = mixture.probability_below(tops)
    columns = {
        "cells": prediction.cells,
        "pm25": pm25,
        "low": interval[:, 0].round(1),
        "high": interval[:, 1].round(1),
        "mean": np.where(prediction.measured, pm25, mean.round(1)),
        "level": scale.level(pm25),
        "level_probabilities": _level_probabilities(below_tops),
        "sources": _shares(pm25, start, moves),
        "measured": prediction.measured,
        "evidence_age_hours": age,
        "stale": age > prediction.settings.stale_after_hours,
        "disputed": prediction.dispute != UNDISPUTED,
        "dispute": prediction.dispute,
    }
    end = 0
    for tile, count in prediction.tiles.items():
        rows, end = slice(end, end + count), end + count
        yield Estimates(
            **dict(prediction.metadata),
            **{name: column[rows] for name, column in columns.items()},
            region=prediction.region,
            tile=tile,
            last_tile=prediction.last_tile and end == len(pm25),
            past=prediction.past,
            clock_set_at=prediction.clock_set_at,
        )


def _level_probabilities(below_tops: Array) -> Array:
    """Converts the probability below each level's upper limit to that of each level.

    The cumulative values are rounded to whole per cent, so that each row adds up to exactly 1.
    """
    return np.asarray(np.diff((below_tops * 100).round(), prepend=0, append=100) / 100)


def _shares(pm25: Array, start: Array, moves: Array) -> Array:
    """Splits each cell's PM2.5 among the sources, as [cell, source] in µg/m³.

    The change from `start` is divided in proportion to the sources' moves on the log scale. The
    prior's share is whatever the other sources leave of the total.
    """
    total = moves.sum(axis=1)
    rate = np.exp(start) * np.divide(np.expm1(total), total, np.ones(len(total)), where=total != 0)
    shares = (moves * rate[:, None]).round(1)
    shares[:, PRIOR] = 0
    shares[:, PRIOR] = (pm25 - shares.sum(axis=1)).round(1)
    return np.asarray(shares + 0.0)  # no negative zeros
