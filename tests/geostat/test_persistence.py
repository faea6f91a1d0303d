import numpy as np
import pandas as pd
import pytest

from hazegrid.domain.arrays import to_log
from hazegrid.geostat.persistence import Z_95, PersistenceModel
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT


def test_a_silence_starting_at_any_hour_of_a_real_year_is_given_true_intervals(beijing):
    readings = pd.read_csv(beijing / "readings.csv.gz", parse_dates=["time"])
    logs = to_log(readings.pivot_table("pm25", "time", "station_id").asfreq("h").to_numpy())
    lags, held, asked = np.array([1, 3, 6, 12, 24]), 0, 0
    for last in range(48, len(logs) - 24, 13):
        model = PersistenceModel.fit(logs[max(last - HOURS_KEPT, 0) : last + 1])
        persistence, drift = (each[:, None] for each in model.after(lags))
        error = logs[last + lags] - model.norm - persistence * (logs[last] - model.norm)
        held += (np.abs(error) <= Z_95 * drift).sum(axis=1)
        asked += np.isfinite(error).sum(axis=1)
    print(held / asked)
    assert held / asked == pytest.approx([0.9] * 5, abs=0.03)


def test_one_steady_day_does_not_make_it_sure():
    persistence, drift = PersistenceModel.fit(np.full((24, 3), 3.0)).after(
        np.array([0, 1, 24, 500])
    )
    assert (persistence[[0, -1]].tolist(), drift[0]) == ([1, 0], 0)
    assert (drift[1:] > [0.15, 0.7, 0.8]).all()
