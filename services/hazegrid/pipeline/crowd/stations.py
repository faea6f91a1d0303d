"""Estimates the concentration at contributors' positions from the stations' readings alone."""

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.kriging import Observations, krige
from hazegrid.geostat.neighbours import NearestStations
from hazegrid.messages.crowd import StationHour


def estimate_at(stations: StationHour, km: Array) -> tuple[Array, Array, Array]:
    """Estimates the log concentration at some places from one hour's station readings.

    Also returns each place's distance in km to the nearest station, and whether that is within the
    label radius. `km` is [place, east and north], and the hour must have a reading.

    Within the label radius, the value is the nearest station's own. Elsewhere it is kriged, because
    the map is based on kriging, and another method's difference from it would bias the photos.
    """
    kriged = krige(Observations(stations.km, stations.pm25, stations.noise), km)
    nearest, nearest_km = (each[:, 0] for each in NearestStations.of_places(km, stations.km, 1))
    labelled = nearest_km <= stations.settings.label_radius_km
    pm25 = np.where(labelled, stations.pm25[nearest], kriged)
    return to_log(pm25), nearest_km, labelled
