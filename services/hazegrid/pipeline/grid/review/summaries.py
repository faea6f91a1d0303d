"""Each station's record, in the figures that an operator is shown."""

import math

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.status import SensorSummary
from hazegrid.geostat.calibration import Calibration
from hazegrid.pipeline.grid.review.reviewing import Reviewer

LEAST_CHANGES = 12  # compared with the neighbours', before noise and agreement are stated
LEAST_MOVES = 0.1  # the sum of their squares: in still air there is nothing to agree with


def summaries_of(reviewer: Reviewer, last_hour: int) -> dict[int, SensorSummary]:
    """By station number, for those that have been judged."""
    hour, learned = reviewer.readings.learned_by(last_hour)
    if not (means := reviewer.readings.means.get(hour)) or not means.review:
        return {}
    network = reviewer.network(hour, provisional=False)
    records = learned.records.grown(len(network.km))
    response = Calibration(learned.regressions, network.measured).responses()
    count, _, neighbours_moves, _ = records.changes.T
    compared = count >= LEAST_CHANGES
    figures: dict[str, Array] = {
        "works": 1 - np.maximum(records.fault, records.fault_rate(network.reference)),
        "gain": np.where(network.reference & compared, np.exp(records.offset), response.gain),
        "drift": response.drift,
        "humidity_response": response.humidity,
        "noise": np.where(compared, records.noise, np.nan),
        "agreement": np.where(
            compared & (neighbours_moves >= LEAST_MOVES), records.agreement, np.nan
        ),
    }
    rows = np.column_stack([*figures.values()]).astype(float).round(3).tolist()
    doubted = set(means.stations[means.review.doubted].tolist())
    return {
        number: SensorSummary(
            **{n: v for n, v in zip(figures, rows[number], strict=True) if not math.isnan(v)},
            disputed=number in doubted,
        )
        for number in np.flatnonzero(np.isfinite(records.hour)).tolist()
    }
