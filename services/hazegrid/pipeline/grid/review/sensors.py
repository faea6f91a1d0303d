"""Puts one hour's means through `geostat`'s calibration and screening."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.status import FLAGS
from hazegrid.geostat.calibration import Calibration, RawReadings
from hazegrid.geostat.channels import second_channel
from hazegrid.geostat.humidity import ambient, correction_doubt
from hazegrid.geostat.screening import Verdicts, screen
from hazegrid.geostat.surroundings import HourReadings
from hazegrid.pipeline.grid.records.reviews import Learned, Review

HELD_OUT_GROUPS = 4  # the references are left out of the correction in so many turns
UNCORRECTED_GAP = 0.5  # on the log scale: the sensors are still this far above the references


class Network(NamedTuple):
    """In one hour, by station number."""

    hour: int
    km: Array
    reference: Array
    muted: Array
    not_hourly: Array
    values: Array  # [station, column]; NaN where there is none
    humidity: float | None  # the region's, for sensors with none of their own

    def column(self, name: str) -> Array:
        return self.values[:, READING_COLUMNS.index(name)]

    @property
    def measured(self) -> RawReadings:
        probes, raw = (
            self.column("humidity"),
            np.where(self.not_hourly, np.nan, self.column("pm25")),
        )
        humidity = ambient(self.km, np.where(self.muted, np.nan, probes), self.humidity)
        own = np.where(np.isnan(probes), humidity, probes)
        return RawReadings(self.km, self.reference, raw, humidity, own)


def review_of(
    network: Network, before: Learned, stations: Array, provisional: bool
) -> tuple[Review, Array]:
    """The review of these stations, with its notes still empty; and their flags."""
    measured, reference = network.measured, network.reference
    calibration = Calibration(before.regressions, measured)
    channels = second_channel(reference, *map(network.column, ("pm25", "pm10", "pm25_a", "pm25_b")))
    readings = HourReadings(
        hour=network.hour,
        km=network.km,
        reference=reference,
        raw=measured.raw,
        corrected=calibration.corrected(hourly=False),
        second_channel=channels,
        muted=network.muted,
    )
    verdicts, records = screen(before.records, readings)
    regressions = calibration.learn(verdicts.ordinary * ~network.muted)

    def without(group: Array) -> Array:
        """Each station's value and weight, had these references never reported."""
        blind = calibration.corrected(group, hourly=False)
        judged, _ = screen(
            before.records, readings._replace(corrected=blind, muted=network.muted | group)
        )
        return np.column_stack([calibration.corrected(group), judged.weight])

    pm25, groups = calibration.corrected(), held_out_groups(np.arange(len(reference)), reference)
    held_out = np.zeros((len(pm25), groups.max() + 1 if calibration.is_anchored else 0, 2), "f4")
    for group in range(held_out.shape[1]):
        held_out[:, group] = without(groups == group)
    fog = correction_doubt(measured.humidity) * ~reference[:, None]
    if calibration.is_anchored and not _read_high(network, pm25):
        fog[:] = 0
    review = Review(
        provisional=provisional,
        calibrated=calibration.is_anchored,
        pm25=pm25[stations],
        held_out=held_out[stations],
        weight=verdicts.weight[stations].astype(np.float16),
        fault=verdicts.fault[stations].astype(np.float16),
        departs=verdicts.ordinary[stations] < 0.5,
        expected=from_log(verdicts.expected[stations]).astype(np.float16),
        support=verdicts.support[stations].astype(np.float16),
        proven=records.proven(reference)[stations].astype(np.float16),
        doubted=(verdicts.doubted & ~network.muted)[stations],
        fog=fog[stations].astype(np.float16),
        notes=np.zeros(0),
        learned=Learned(records=records, regressions=regressions),
    )
    return review, _flags(network, verdicts, channels)[stations]


def held_out_groups(numbers: Array, reference: Array) -> Array:
    """Of some stations, given which of all are references. -1 for a low-cost sensor."""
    return np.where(reference, (reference.cumsum() - 1) % HELD_OUT_GROUPS, -1)[numbers]


def _read_high(network: Network, pm25: Array) -> bool:
    """Whether corrected sensors are still far above the references, as in a fog never seen yet."""
    logs, used = to_log(pm25), np.isfinite(pm25) & ~network.muted
    sensors, references = logs[used & ~network.reference], logs[used & network.reference]
    if not (len(sensors) and len(references)):
        return False
    return bool(np.median(sensors) - np.median(references) > UNCORRECTED_GAP)


def _flags(network: Network, verdicts: Verdicts, channels: Array) -> Array:
    """A reading is left out if a fault is likelier than not. The flag names the plainest sign."""
    faulty = verdicts.fault > 0.5
    causes = {
        "muted": network.muted,
        "not-hourly": network.not_hourly,
        "channels": faulty & (channels < 0) & ~network.reference,
        "sentinel": faulty & verdicts.coded,
        "stuck": faulty & verdicts.repeated,
        "spike": faulty & verdicts.leapt,
        "disagrees": faulty,
    }
    codes = [FLAGS.index(cause) + 1 for cause in causes]
    return np.select([*causes.values()], codes).astype(np.uint8)
