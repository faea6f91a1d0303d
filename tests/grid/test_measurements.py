"""The log of measurements, against the same rules written plainly."""

from itertools import pairwise
from statistics import fmean, median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.pipeline.grid.records.measurements import MeasurementLog
from hazegrid.pipeline.grid.records.readings import Readings

VALUES = st.tuples(*[st.sampled_from([None, 1.5, 20.25])] * 2)
VERSIONS = st.tuples(
    st.integers(0, 2), st.sampled_from([0, 60]), VALUES, st.none() | st.integers(1, 4)
)


@given(st.lists(st.tuples(VERSIONS, st.sampled_from(["", "read", "close", "store"])), max_size=30))
def test_folding_and_storing_change_no_result(steps):
    plain, log = MeasurementLog(), MeasurementLog()
    for version, then in steps:
        assert log.add(0, *version, now=3) == plain.add(0, *version, now=3)
        if then == "read":
            log.table(0)
        elif then == "close":
            log.compress(log.hours)
        elif then == "store":
            log = MeasurementLog.model_validate_json(log.model_dump_json())
    np.testing.assert_equal(log.table(0), plain.table(0))


def test_a_repeat_counts_once_and_a_correction_replaces_its_minute():
    log = MeasurementLog()
    minutes = [(0, 10.0), (60, 20.0), (60, 20.0), (60, 50.0), (60, 20.0)]
    changed = [log.add(0, 7, second, (value,), None, now=1) for second, value in minutes]
    assert changed == [True, True, False, True, False]
    assert [each.tolist() for each in log.table(0).means()] == [[7], [[30.0]]]


@given(st.lists(st.sets(st.integers(0, 4 * 12 - 1).map(lambda n: 300 * n), min_size=1), max_size=4))
def test_means_and_completeness_are_each_stations_own(stations):
    readings, wanted = Readings(), {}
    for number, stamps in enumerate(stations):
        for stamp in stamps:
            readings.log.add(stamp // 3600, number, stamp % 3600, (stamp / 100,), None, now=0)
        recent = sorted(stamp - 3 * 3600 for stamp in stamps if stamp >= 3600)
        if own := [stamp for stamp in recent if stamp >= 0]:
            gaps = [later - earlier for earlier, later in pairwise(recent)]
            complete = len(own) * median(gaps) >= 2700 if gaps else own[0] <= 2700
            wanted[number] = (pytest.approx(108 + fmean(own) / 100), complete)
    readings.average(3)
    means = readings.means.get(3)
    rows = zip(means.stations, means.values[:, 0], means.complete, strict=True) if means else ()
    assert {number: (pm25, complete) for number, pm25, complete in rows} == wanted
