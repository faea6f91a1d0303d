"""Turns what quality control has learned of each station into the figures that an operator sees."""

import math

import numpy as np

from hazegrid.domain.status import SensorSummary
from hazegrid.geostat.calibration import SensorCalibration
from hazegrid.pipeline.grid.quality.sensors import hour_readings
from hazegrid.pipeline.grid.state import GridState

MIN_CHANGES = 12  # hourly changes compared with the neighbours', before noise and agreement count
MIN_MOVEMENT = 0.1  # the neighbours' summed squared changes; still air gives nothing to agree with


def sensor_summaries(state: GridState) -> dict[int, SensorSummary]:
    """Returns a summary of each station that has been screened, by station number."""
    hour, qc_state = state.readings.qc_state(state.open_hour)
    if not (means := state.readings.means.get(hour)) or not means.qc:
        return {}
    readings, _ = hour_readings(state, hour, provisional=False)
    history = qc_state.history.grown(len(readings.km))
    response = SensorCalibration(qc_state.regressions, readings).responses()
    count, _, movement, _ = history.changes.T
    compared = count >= MIN_CHANGES
    figures = {
        "works": 1 - np.maximum(history.fault, history.fault_rate(readings.reference)),
        "gain": np.where(readings.reference & compared, np.exp(history.offset), response.gain),
        "drift": response.drift,
        "humidity_response": response.humidity,
        "noise": np.where(compared, history.noise, np.nan),
        "agreement": np.where(compared & (movement >= MIN_MOVEMENT), history.agreement, np.nan),
    }
    rows = np.column_stack([*figures.values()]).astype(float).round(3).tolist()
    doubted = set(means.stations[means.qc.doubted].tolist())
    return {
        number: SensorSummary(
            **{n: v for n, v in zip(figures, rows[number], strict=True) if not math.isnan(v)},
            disputed=number in doubted,
        )
        for number in np.flatnonzero(np.isfinite(history.hour)).tolist()
    }
