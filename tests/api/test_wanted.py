from itertools import islice

import numpy as np

from hazegrid.domain.arrays import from_log
from hazegrid.pipeline.api.wanted import best_cells
from hazegrid.storage.history import HourMap
from tests.support.cities import town


def test_the_most_doubtful_places_come_first_and_lie_apart():
    cells = town(bbox=(116, 39.7, 116.5, 40)).cells
    km = cells.centres_km(numbers := np.arange(cells.count))
    peaks = np.array([[10.5, 10.5], [30.5, 20.5]])
    doubt = 0.2 + np.exp(-((km[:, None] - peaks) ** 2).sum(axis=2) / 20) @ [0.5, 0.4]
    columns = {"low": from_log(4 - doubt), "high": from_log(4 + doubt), "measured": numbers < 0}
    hour = HourMap(None, columns | {"cells": numbers})

    ranked, gains = zip(*islice(best_cells(hour, cells, 0.5, numbers >= 0), 20), strict=True)
    assert km[list(ranked[:2])].tolist() == peaks.tolist()
    assert list(gains) == sorted(gains, reverse=True)
    assert [cell for cell, _ in best_cells(hour, cells, 0.5, numbers == 7)] == [7]
