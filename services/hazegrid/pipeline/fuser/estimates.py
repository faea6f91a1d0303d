"""Turns each cell's fused distribution into the published value, interval, level and sources."""

from collections.abc import Iterator

import numpy as np

from hazegrid.compiled import compiled
from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.disputes import UNDISPUTED
from hazegrid.domain.quantiles import (
    HIGH,
    LEVELS,
    LOW,
    MEAN_WEIGHTS,
    NORMAL_QUANTILES,
    equivalent_std,
)
from hazegrid.domain.scales import scale_named
from hazegrid.domain.sources import PRIOR
from hazegrid.messages.forecast import MapLevels, RegionalLevel
from hazegrid.messages.fuser import Prediction
from hazegrid.messages.public import Estimates
from hazegrid.pipeline.fuser.encoding import RoundedEstimates
from hazegrid.pipeline.fuser.mixture import mix

MAX_AGE_HOURS = 60_000  # the most that half precision holds


def messages_of(prediction: Prediction, moves: Array) -> Iterator[Estimates | MapLevels]:
    """Builds each tile's public `Estimates`, and then what `forecast` needs of the map.

    `moves` [cell, source] is how far each source shifts each cell's log concentration. All of a
    cell's fields come from one distribution, so they agree with each other.
    """
    start, moves = prediction.start.astype(float), moves.astype(float)
    median = start + moves.sum(axis=1)
    logs = median.astype(np.float32)[:, None] + prediction.quantile_offsets
    values, age = from_log(logs), prediction.age.astype(float).round(1)
    scale, pm25 = scale_named(prediction.metadata.scale), from_log(median).round(1)
    interval, mean = values[:, [LOW, HIGH]].astype(float), (values @ MEAN_WEIGHTS).astype(float)
    below_tops = _probability_below(tops := to_log(scale.level_tops), logs)
    lower, higher = prediction.could_be_low, prediction.could_be_high
    if len(mixed := np.flatnonzero(np.isfinite(lower) | np.isfinite(higher))):
        own = median[mixed] + prediction.quantile_offsets.T.take(mixed, axis=1)
        mixture = mix(own.T, lower[mixed], higher[mixed], tops)
        interval[mixed], below_tops[mixed] = from_log(mixture.interval), mixture.below
        mean[mixed] = (mean[mixed] + mixture.mean_shift).clip(min=0)
    columns = {
        "cells": prediction.cells,
        "pm25": pm25,
        "low": np.minimum(interval[:, 0].round(1), pm25),
        "high": np.maximum(interval[:, 1].round(1), pm25),
        "mean": np.where(prediction.measured, pm25, mean.round(1)),
        "level": scale.level(pm25),
        "level_probabilities": _level_probabilities(below_tops),
        "sources": _shares(pm25, start, moves),
        "measured": prediction.measured,
        "evidence_age_hours": age,
        "stale": prediction.has_old_readings & ~prediction.seen_by_camera,
        "disputed": prediction.dispute != UNDISPUTED,
        "dispute": prediction.dispute,
    }
    end, metadata = 0, dict(prediction.metadata)
    for tile, count in prediction.tiles.items():
        rows, end = slice(end, end + count), end + count
        yield RoundedEstimates(
            **metadata,
            **{name: column[rows] for name, column in columns.items()},
            region=prediction.region,
            tile=tile,
            last_tile=prediction.last_tile and end == len(pm25),
            past=prediction.past,
            catching_up=prediction.catching_up,
            corrected=prediction.corrected,
            clock_set_at=prediction.clock_set_at,
        )
    if prediction.regional:
        yield _map_levels(prediction, prediction.regional, median, interval)


def _map_levels(
    prediction: Prediction, regional: RegionalLevel, median: Array, interval: Array
) -> MapLevels:
    """Describes the cells to `forecast`. `interval` is [cell, 2] in µg/m³, and covers disputes."""
    offsets = prediction.quantile_offsets
    # The regional error is left out, because each lead of a forecast has its own.
    spread = np.sqrt((equivalent_std(offsets) ** 2 - regional.spread**2).clip(0))
    widening = to_log(interval) - np.maximum(median[:, None] + offsets[:, [LOW, HIGH]], to_log(0))
    below, above = (widening / NORMAL_QUANTILES[[LOW, HIGH]]).clip(0).T.astype(np.float16)
    return MapLevels(
        region=prediction.region,
        hour=prediction.settings.hour_of(prediction.metadata.time),
        is_newest=prediction.is_newest,
        level=regional.level,
        cells=prediction.cells,
        median=median.astype(np.float16),
        spread=spread.astype(np.float16),
        doubt_below=below,
        doubt_above=above,
        age=prediction.age.clip(max=MAX_AGE_HOURS).astype(np.float16),
        disputed=prediction.dispute != UNDISPUTED,
        validated=prediction.metadata.validated,
    )


def _probability_below(values: Array, quantiles: Array) -> Array:
    """Returns [cell, value]: the probability below each value, linear between the quantiles."""
    below = np.full((len(values), len(quantiles)), LEVELS[0], np.float32)
    masses, by_level = np.diff(LEVELS).astype(np.float32), np.ascontiguousarray(quantiles.T, "f4")
    _add_masses_below(values.astype(np.float32), masses, by_level, below)
    return below.T


@compiled
def _add_masses_below(values: Array, masses: Array, quantiles: Array, below: Array) -> None:
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-20)
    for level in range(len(masses)):
        for number in range(len(values)):
            value, mass = values[number], masses[level]
            for cell in range(below.shape[1]):
                start, end = quantiles[level, cell], quantiles[level + 1, cell]
                share = (value - start) / max(end - start, tiny)
                below[number, cell] += mass * min(max(share, zero), one)


@compiled
def _level_probabilities(below_tops: Array) -> Array:
    """Converts the probability below each level's upper limit to that of each level.

    The cumulative values are rounded to whole per cent, so that each row adds up to exactly 1.
    """
    cells, tops = below_tops.shape
    probabilities = np.empty((cells, tops + 1))
    for cell in range(cells):
        before = 0.0
        for level in range(tops + 1):
            percent = np.rint(below_tops[cell, level] * 100.0) if level < tops else 100.0
            probabilities[cell, level], before = (percent - before) / 100, percent
    return probabilities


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
