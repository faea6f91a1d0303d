"""What the stations said, in the hours that a photo or a report can still be about."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.internal.crowd import StationHour
from hazegrid.domain.kriging import Known, Kriging


class Word(NamedTuple):
    """For each place."""

    air: Array  # the log concentration
    nearest_km: Array
    labelled: Array  # it is one station's reading, from within the label radius


def word_at(stations: StationHour, km: Array) -> Word:
    """Needs a reading. Between stations, it is the map's own prior: any other would add its
    lasting difference from that one to every photo.
    """
    known = Known(stations.km, stations.pm25, np.zeros(len(stations.pm25)))
    priors = np.mean([Kriging(each, known).at(km) for each in stations.variograms], axis=0)
    distances = np.linalg.norm(km[:, None] - stations.km, axis=2)
    labelled = distances.min(axis=1) <= stations.settings.label_radius_km
    air = to_log(np.where(labelled, stations.pm25[distances.argmin(axis=1)], priors))
    return Word(air, distances.min(axis=1), labelled)
