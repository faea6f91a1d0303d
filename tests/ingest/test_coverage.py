"""The hours that an import finds each station to have."""

import tracemalloc

import numpy as np

from hazegrid.cityfiles.importing.coverage import Coverage
from hazegrid.cityfiles.sources.frames import Frame
from tests.support.cities import NOON, at, town


def test_a_station_takes_memory_only_for_the_hours_that_it_spans():
    coverage, ids = Coverage(town()), np.array([f"s{n}" for n in range(200)], object)
    tracemalloc.start()
    for hour in (3, 0, 4):
        columns = {"time": np.full(len(ids), at(hour).timestamp()), "pm25": np.ones(len(ids))}
        coverage.add(Frame(np.arange(len(ids)), {"station_id": ids, **columns}))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2_000_000  # counting hours from 1970 would take 12 MB
    noon = town().hour_of(NOON)
    expected = (3, range(noon, noon + 5), 1, [range(noon + 1, noon + 3)])
    assert coverage.stations()["s7"] == coverage.overall() == expected
