"""From a fused distribution to what people read: value, interval, level and sources."""

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.disputes import UNDISPUTED
from hazegrid.domain.quantiles import HIGH, LEVELS, LOW, MEDIAN, interpolate_rows
from hazegrid.domain.scales import SCALES
from hazegrid.domain.sources import PRIOR
from hazegrid.messages.fuser import Prediction
from hazegrid.messages.public import Estimates
from hazegrid.pipeline.fuser.mixture import TIE_BREAK, Mixture

WEIGHTS = np.diff(np.concatenate([[0], (LEVELS[1:] + LEVELS[:-1]) / 2, [1]]))


def estimates_of(forecast: Prediction, moves: Array) -> Estimates:
    """All its fields come from one distribution, so they agree with each other."""
    start, moves = forecast.start.astype(float), moves.astype(float)
    logs = (start + moves.sum(axis=1))[:, None] + forecast.around
    values, age = from_log(logs), forecast.age.astype(float).round(1)
    scale, pm25 = SCALES[forecast.edition.scale], values[:, MEDIAN].round(1)
    interval, mean, tops = values[:, [LOW, HIGH]], values @ WEIGHTS, to_log(scale.level_tops)
    below_tops = interpolate_rows(tops, logs + TIE_BREAK, LEVELS)
    if (mixed := np.isfinite(forecast.could_be_low) | np.isfinite(forecast.could_be_high)).any():
        others = forecast.could_be_low[mixed], forecast.could_be_high[mixed]
        mixture = Mixture.of(logs[mixed], *others)
        interval[mixed] = from_log(mixture.quantiles(LEVELS[[LOW, HIGH]]))
        mean[mixed] = (mean[mixed] + mixture.mean_shift).clip(min=0)
        below_tops[mixed] = mixture.probability_below(tops)
    return Estimates(
        **dict(forecast.edition),
        region=forecast.region,
        tile=forecast.tile,
        last_tile=forecast.last_tile,
        past=forecast.past,
        clock_set_at=forecast.clock_set_at,
        cells=forecast.cells,
        pm25=pm25,
        low=interval[:, 0].round(1),
        high=interval[:, 1].round(1),
        mean=np.where(forecast.measured, pm25, mean.round(1)),
        level=scale.level(pm25),
        level_probabilities=_level_probabilities(below_tops),
        sources=_shares(pm25, start, moves),
        measured=forecast.measured,
        evidence_age_hours=age,
        stale=age > forecast.settings.stale_after_hours,
        disputed=forecast.dispute != UNDISPUTED,
        dispute=forecast.dispute,
    )


def _level_probabilities(below_tops: Array) -> Array:
    """In whole per cent. Rounding the running total makes each row add up to exactly 1."""
    return np.asarray(np.diff((below_tops * 100).round(), prepend=0, append=100) / 100)


def _shares(pm25: Array, start: Array, moves: Array) -> Array:
    """The moves in µg/m³, at the mean rate along them. The prior has the rest."""
    total = moves.sum(axis=1)
    rate = np.exp(start) * np.divide(np.expm1(total), total, np.ones(len(total)), where=total != 0)
    shares = (moves * rate[:, None]).round(1)
    shares[:, PRIOR] = 0
    shares[:, PRIOR] = (pm25 - shares.sum(axis=1)).round(1)
    return np.asarray(shares + 0.0)  # no negative zeros
