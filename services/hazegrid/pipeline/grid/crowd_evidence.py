"""Gathers the photos, cameras, crowd events and traffic that bear on one hour's map."""

from collections import Counter

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.cameras import FOG_HUMIDITY
from hazegrid.domain.sun import MIN_SUN_DEGREES, sun_degrees
from hazegrid.geostat.distances import distance_matrix
from hazegrid.geostat.evidence import Evidence
from hazegrid.geostat.nanstats import median_change
from hazegrid.geostat.space_time import RANGE_HOURS
from hazegrid.pipeline.grid.local.cameras import CameraObservations, LoggedCamera
from hazegrid.pipeline.grid.local.evidence import LocalEvidence
from hazegrid.pipeline.grid.local.photos import LoggedPhoto, PhotoObservations
from hazegrid.pipeline.grid.state import GridState


def local_evidence(state: GridState, hour: int, evidence: Evidence) -> LocalEvidence:
    """Returns the photos, cameras, crowd events and traffic that affect an hour's map.

    An older photo's estimate is adjusted by the stations' median change since it was taken.
    """
    cells, by_hour = state.region.cells, state.photos.hours
    ages = [age for age in range(RANGE_HOURS + 1) if hour - age in by_hour]
    logged = [(age, photo) for age in ages for photo in by_hour[hour - age]]
    changes = {age: _regional_change(state, hour - age, hour) for age in ages}
    # A device's photos of one hour together weigh as much as one, however many cells they show.
    counts = Counter((age, photo.device) for age, photo in logged)
    split = np.array([counts[age, photo.device] for age, photo in logged])
    photos = PhotoObservations(
        km=cells.centres_km(np.array([photo.cell for _, photo in logged], int)),
        ages=np.array([age for age, _ in logged]),
        # The more the air has changed since a photo was taken, the less certain the photo is.
        variances=split * [photo.error**2 + changes[age] ** 2 / 4 for age, photo in logged],
        doubts=split * _doubts(logged),
        lasting=np.array([photo.lasting for _, photo in logged]),
        air=np.array([photo.air + changes[age] for age, photo in logged]),
    )
    roads = state.traffic.roads(hour, cells, state.events.jams(hour))
    events = state.events.air_observations(hour, cells)
    return LocalEvidence(photos, _cameras(state, hour, evidence), events, roads)


def _doubts(logged: list[tuple[int, LoggedPhoto]]) -> Array:
    """Returns each photo's doubt, raised for all but the best doubtful photo of a cell and hour.

    One person can have many new devices. Any number of them must weigh less than two, or together
    they would outvote a proven device beside them.
    """
    doubts, ranks = np.array([photo.doubt for _, photo in logged]), Counter[tuple[int, int]]()
    for row in doubts.argsort(kind="stable"):
        if (photo := logged[row][1]).doubt > photo.error**2:
            ranks[place := (logged[row][0], photo.cell)] += 1
            doubts[row] *= ranks[place] ** 2
    return doubts


def _cameras(state: GridState, hour: int, evidence: Evidence) -> CameraObservations:
    """Returns the cameras' estimates of this hour and the last few.

    A camera has learned to imitate the station beside it. So once that station has a reading, the
    camera's estimates up to that hour add only noise, and are left out.
    """
    region, by_hour, stations = state.region, state.cameras.hours, evidence.stations
    # `crowd` has only the humidity of the hours before, and fog may have come since.
    is_foggy = (evidence.weather.humidity or 0) > FOG_HUMIDITY
    ages = [age for age in range(int(is_foggy), RANGE_HOURS + 1) if hour - age in by_hour]
    named = [(age, *each) for age in ages for each in sorted(by_hour[hour - age].items())]
    logged = [(age, each) for age, _, each in named]
    current = [not is_foggy and _is_current(state, hour, *each) for each in named]
    km = region.cells.centres_km(np.array([each.cell for _, each in logged], int))
    changes = {age: _regional_change(state, hour - age, hour) for age in ages}
    everyone = CameraObservations(
        km=km,
        ages=np.array([age for age, _ in logged], int),
        variances=np.array([each.error**2 + changes[age] ** 2 / 4 for age, each in logged]),
        doubts=np.zeros(len(logged)),
        lasting=np.array([each.lasting for _, each in logged]),
        air=np.array([each.air + changes[age] for age, each in logged]),
        current=np.array(current, bool),
        at_least=np.array([each.at_least for _, each in logged], bool),
    )
    if not logged:
        return everyone
    is_near = distance_matrix(km, stations.km) <= region.label_radius_km
    is_newer = stations.trusted & (stations.age <= everyone.ages[:, None])
    return everyone.only(np.count_nonzero(is_near & is_newer, axis=1) == 0)


def _is_current(state: GridState, hour: int, age: int, name: str, camera: LoggedCamera) -> bool:
    """Whether a sound camera's estimate is of this hour, or stands for it until a frame comes."""
    if not camera.validated or state.cameras.has_failed(name, hour - age, hour):
        return False
    if age != 1 or hour != state.open_hour:
        return age == 0
    region = state.region
    return sun_degrees(region.start_of(hour), *region.cells.centre(camera.cell)) >= MIN_SUN_DEGREES


def _regional_change(state: GridState, earlier: int, later: int) -> float:
    """Returns the stations' median change in log concentration from one hour to a later one.

    If either hour has no usable reading, the last hour before it that has one is used instead.
    """
    hours, count = (
        (state.readings.newest(h) or h for h in (earlier, later)),
        len(state.stations.entries),
    )
    before, after = (state.readings.used(range(h, h + 1), count)[0] for h in hours)
    return median_change(to_log(after) - to_log(before))
