"""What is known of one hour, as arrays."""

import hashlib
import math
from dataclasses import dataclass, fields, replace
from typing import Self

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.records import CONDITIONS
from hazegrid.geostat.humidity import SATURATED
from hazegrid.pipeline.grid.gaps import mean_of


@dataclass(frozen=True)
class Field:
    """One entry for each station that informs an hour."""

    numbers: Array
    km: Array
    cells: Array  # -1 outside the box
    reference: Array  # not a low-cost sensor
    trusted: Array  # a reference station, or any one in a region that has none
    calibrated: Array  # a reference, or a sensor that has been corrected against one
    pollutants: Array  # [station, pollutant]; NaN where not measured
    pm25: Array  # at least 0; corrected if low-cost, and carried forward if it lags
    before: Array  # an hour earlier; NaN if unknown
    age: Array  # hours from its reading to this hour
    weight: Array  # these four are as in `Review`
    support: Array
    proven: Array
    fog: Array
    group: Array  # of the references that are left out of the correction together; else -1
    held_out: Array  # [station, group, 2]: `pm25` and `weight`, without that group

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def held_out_groups(self) -> list[int]:
        """Those that have a station here, and a hand in the sensors' correction."""
        return [group for group in range(self.held_out.shape[1]) if group in self.group]

    def corrected_without(self, group: int) -> Self:
        pm25, weight = self.held_out[:, group].T
        before = from_log(to_log(self.before) + to_log(pm25) - to_log(self.pm25))
        return replace(self, pm25=pm25, weight=weight, before=before)

    def only(self, kept: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[kept] for field in fields(self)))


@dataclass(frozen=True)
class Sky:
    """Weather sites. Columns: temperature, humidity, pressure, speed, east, north, condition."""

    km: Array
    values: Array

    @property
    def humidity(self) -> float | None:
        known = [value for value in self.values[:, 1].tolist() if not math.isnan(value)]
        if not known and CONDITIONS.index("foggy") in self.values[:, 6]:
            return SATURATED
        return sum(known) / len(known) if known else None

    @property
    def wind(self) -> Array:
        """The region's mean, in m/s towards the east and the north; calm if unknown."""
        return mean_of(self.values[:, 4:6])


@dataclass(frozen=True)
class Silent:
    """Stations that have stopped giving readings that can be believed."""

    km: Array
    age: Array
    pm25: Array  # the last that was


@dataclass(frozen=True)
class Doubts:
    """Stations whose latest reading may be air, and may be a fault."""

    numbers: Array
    km: Array
    pm25: Array  # their air, if the reading is true
    expected: Array  # and if it is not


@dataclass(frozen=True)
class Evidence:
    field: Field
    sky: Sky
    local_hour: int
    silent: Silent
    doubts: Doubts

    def fingerprint(self) -> str:
        digest = hashlib.blake2b(digest_size=8)
        for part in (self.field, self.sky, self.silent, self.doubts):
            # Like the prior's tuning, these drift with every earlier hour, and too little to tell.
            for array in (
                a
                for name, a in vars(part).items()
                if name not in ("weight", "support", "proven", "held_out")
            ):
                digest.update(array.tobytes())
        return digest.hexdigest()
