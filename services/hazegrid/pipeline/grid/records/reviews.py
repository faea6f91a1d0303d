"""What is made of an hour's means, in the light of the hours before."""

from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.geostat.calibration import Regressions
from hazegrid.geostat.records import Records


class Learned(BaseModel):
    """As it stood after one hour. It is kept only while late data may call for a new review."""

    records: Records = Records()
    regressions: Regressions = Regressions()


class Review(BaseModel):
    """Each array has a row for each station that reported."""

    provisional: bool  # the hour was open, so that incomplete means counted
    calibrated: bool  # the low-cost sensors have been compared with a reference
    pm25: Packed  # corrected, if low-cost; NaN if incomplete
    held_out: Packed  # [station, group, 2]: `pm25` and `weight` without one group of references
    weight: Packed  # from 0 to 1: how far it stands for the air around
    fault: Packed  # the chance of one
    departs: Packed  # from its neighbours, as local air or as a fault
    expected: Packed  # what they would have it read
    support: Packed  # from 0 to 1: how far they share its departure
    proven: Packed  # from 0 to 1: how far it has followed them
    doubted: Packed  # the other verdict is still possible
    fog: Packed  # [station, side]: the logs of how far too high and too low the correction may be
    notes: Packed  # [station, note]
    learned: Learned | None
