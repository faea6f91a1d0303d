"""What the stations said, in the hours that a photo or a report can still be about."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.kriging import Kriging, Observations, from_roots
from hazegrid.messages.crowd import StationHour


class Word(NamedTuple):
    """For each place."""

    air: Array  # the log concentration
    nearest_km: Array
    labelled: Array  # it is one station's reading, from within the label radius


def word_at(stations: StationHour, km: Array) -> Word:
    """Needs a reading. Between stations, it is the map's own kriging: any other would add its
    lasting difference from that one to every photo.
    """
    reach = Kriging(Observations(stations.km, stations.pm25, stations.noise)).at(km)
    priors, distances = from_roots(reach.roots), reach.distance
    labelled = distances.min(axis=1) <= stations.settings.label_radius_km
    air = to_log(np.where(labelled, stations.pm25[distances.argmin(axis=1)], priors))
    return Word(air, distances.min(axis=1), labelled)
