"""Trains a rival as time passes, on the past and on visible stations alone."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import LEVELS
from hazegrid.tools.evaluation.map.rivals.models import Examples, Model

REFIT_HOURS = 7 * 24
MEMORY_HOURS = 60 * 24
LEAST_ROWS = 30
MOST_ROWS_AN_HOUR = 40  # for an online learner, which takes milliseconds a row


@runtime_checkable
class Online(Protocol):
    def learn(self, examples: Examples) -> None: ...


class Rival(NamedTuple):
    name: str
    method: str  # in the report's words
    most_rows: int  # past this, it trains on a random sample
    model: Callable[[], Model]

    def fitted(self, examples: Examples) -> Model:
        (model := self.model()).fit(examples.sample(self.most_rows, seed=0))
        return model


def periods(first: int, hours: Array) -> Iterator[tuple[slice, Array]]:
    """For each refit: the hours that it may learn from, and which of `hours` it answers."""
    start = first
    while start <= hours.max(initial=-1):
        stop = start + min(max(start, 24), REFIT_HOURS)  # sooner, if the record has doubled
        if (due := (hours >= start) & (hours < stop)).any():
            yield slice(max(start - MEMORY_HOURS, 0), start), due
        start = stop


def in_time_order(
    rival: Rival, examples: Examples, x: Array, hours: Array, first: int, online: bool = True
) -> Array:
    """The target's quantiles for each row of `x`; NaN until there is enough to learn from."""
    quantiles = np.full((len(x), len(LEVELS)), np.nan)
    for past, due in periods(first, hours):
        if len((known := examples.during(past)).y) < LEAST_ROWS:
            continue
        model = rival.fitted(known)
        if not (online and isinstance(model, Online)):
            quantiles[due] = model.quantiles(x[due])
            continue
        # Like the map, it hears an hour's visible stations before it estimates that hour.
        learned = past.stop
        for hour in np.unique(hours[hours >= learned]).tolist():
            most = MOST_ROWS_AN_HOUR * (hour + 1 - learned)
            model.learn(examples.during(slice(learned, learned := hour + 1)).sample(most, hour))
            quantiles[hours == hour] = model.quantiles(x[hours == hour])
        break
    return quantiles
