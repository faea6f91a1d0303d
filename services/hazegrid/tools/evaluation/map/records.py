"""Arranges a city's records as arrays by hour and site, for scoring and for the rival methods."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.records import (
    CONDITIONS,
    POLLUTANTS,
    READING_COLUMNS,
    Poi,
    Station,
    Traffic,
    Weather,
)
from hazegrid.domain.region import EPOCH, Region
from hazegrid.geostat.distances import distance_matrix
from hazegrid.messages.grid import ValidReading
from hazegrid.tools.evaluation.map.recording import Recording, photo_messages, valid_records

WEATHER_CARRIED_HOURS = 3  # how long a weather record stands in for missing ones
STREET_KM = 2  # traffic and points of interest count within this distance of a site
POI_CATEGORIES = 8  # only the commonest categories become features
PM25 = POLLUTANTS.index("pm25")
CONGESTION = {"green": 0.0, "yellow": 0.5, "red": 1.0}


class Sites(NamedTuple):
    """The positions of the stations, as arrays by site. A station that moved has several sites."""

    stations: Array  # the station's id
    since: Array  # the hour from which the station stood here
    km: Array  # [site, 2]
    cells: Array  # the grid cell, or -1 for a site off the map
    reference: Array

    @classmethod
    def of(cls, recording: Recording) -> Self:
        region = recording.region
        listed = [each for part in valid_records(recording.opening) for each in part.stations]
        kinds = {each.station_id: each.kind for each in listed if each.kind}
        places: dict[tuple[str, int], Station] = {
            (each.station_id, region.hour_of(each.since) if each.since else 0): each
            for each in listed
        }
        cells = [region.cells.at(each.lat, each.lon) for each in places.values()]
        return cls(
            stations=np.array([station for station, _ in places], str),
            since=np.array([since for _, since in places], int),
            km=_km(region, [*places.values()]),
            cells=np.array([c if c is not None and region.maps(c) else -1 for c in cells], int),
            reference=np.array([kinds.get(station) != "low-cost" for station, _ in places], bool),
        )

    @property
    def trusted(self) -> Array:
        """A mask of the sites that give labels: reference stations, or all if there are none."""
        return self.reference if self.reference.any() else ~self.reference

    def at(self, hour: int) -> dict[str, int]:
        """Maps each station's id to the index of the site where it stood in the given hour.

        For an hour before a station's earliest position, that earliest position is used.
        """
        found: dict[str, int] = {}
        for site in np.argsort(self.since, kind="stable").tolist():
            if self.since[site] <= hour or self.stations[site] not in found:
                found[self.stations[site]] = site
        return found


@dataclass(frozen=True)
class HourlyData:
    """A recording as arrays of [hour, site, ...], with NaN for whatever is missing."""

    region: Region
    hours: range
    sites: Sites
    readings: Array  # [hour, site, pollutant]: hourly means in µg/m³
    covariates: Array  # [hour, site, feature]: the time of day, weather, traffic and land use
    # The mean features of nearby photos, by (hour index, site).
    photos: dict[tuple[int, int], Array]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        region, sites = recording.region, Sites.of(recording)
        pois = [each for part in valid_records(recording.opening) for each in part.pois]
        land, in_use = _land_use(region, sites, pois), _in_use(recording, sites)
        sites = sites._replace(reference=sites.reference & in_use.any(axis=0))
        readings, covariates, photos = [], [], {}
        recent: dict[tuple[float, float], tuple[int, Weather]] = {}
        for row, envelopes in enumerate(recording.hourly):
            hour, parts = recording.hours[row], valid_records(envelopes)
            readings.append(_means([r for part in parts for r in part.readings], sites, hour))
            recent |= {(w.lat, w.lon): (hour, w) for part in parts for w in part.weather}
            recent = {
                at: each for at, each in recent.items() if each[0] >= hour - WEATHER_CARRIED_HOURS
            }
            angle = region.start_of(hour).astimezone(region.zone).hour * np.pi / 12
            columns = (
                np.tile([np.sin(angle), np.cos(angle)], (len(sites.km), 1)),
                _weather(region, sites, [weather for _, weather in recent.values()]),
                _congestion(region, sites, [t for part in parts for t in part.traffic]),
                land,
            )
            covariates.append(np.hstack(columns, dtype=np.float32))
            if seen := photo_messages(envelopes):
                km = region.cells.km([each.lat for each in seen], [each.lon for each in seen])
                near = distance_matrix(sites.km, km) <= region.label_radius_km
                features = np.array([each.features for each in seen])
                for site in np.flatnonzero(near.any(axis=1) & sites.trusted).tolist():
                    photos[row, site] = features[near[site]].mean(axis=0)
        usable = np.where(in_use[:, :, None], readings, np.nan)
        return cls(region, recording.hours, sites, usable, np.array(covariates), photos)

    @property
    def pm25(self) -> Array:
        return self.readings[:, :, PM25]

    @property
    def has_low_cost(self) -> bool:
        """Whether low-cost sensors report in addition to reference stations."""
        return bool(np.isfinite(self.pm25[:, ~self.sites.trusted]).any())

    @property
    def days(self) -> Array:
        """The local date of each hour."""
        starts = (self.region.start_of(hour).astimezone(self.region.zone) for hour in self.hours)
        return np.array([start.date() for start in starts], "datetime64[D]")


def weighted_means(weights: Array, values: Array) -> Array:
    """Returns the weighted mean of `values` for each row of `weights`, skipping NaN values.

    A mean of no values is NaN.
    """
    present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(weights @ np.where(present, values, 0) / (weights @ present))


def _km(region: Region, placed: Sequence[Station | Weather | Traffic | Poi]) -> Array:
    return region.cells.km([each.lat for each in placed], [each.lon for each in placed])


def _in_use(recording: Recording, sites: Sites) -> Array:
    """Returns a mask, as [hour, site], of where a station is neither muted nor retired.

    The map ignores the other readings, so the rivals must not be given them either.
    """
    hours, region = np.array(recording.hours), recording.region
    in_use = np.ones((len(hours), len(sites.km)), bool)
    listed = [each for part in valid_records(recording.opening) for each in part.stations]
    for each in sorted((s for s in listed if s.status), key=lambda s: s.since or EPOCH):
        since = hours >= region.hour_of(each.since or EPOCH)
        in_use[np.ix_(since, sites.stations == each.station_id)] = each.status == "active"
    return in_use


def _means(readings: list[ValidReading], sites: Sites, hour: int) -> Array:
    """Returns the mean of an hour's readings as [site, pollutant].

    If a station gives two values for the same time, the one with the later `issued_at` is used.
    """
    latest: dict[tuple[str, float], dict[str, float]] = defaultdict(dict)
    for each in sorted(readings, key=lambda each: each.issued or 0):
        columns = zip(READING_COLUMNS, each.values, strict=True)
        given = {name: value for name, value in columns if value is not None}
        latest[each.station_id, each.timestamp] |= given
    site_of = sites.at(hour)
    owners = np.array([site_of.get(station, -1) for station, _ in latest])
    values = np.array([[each.get(name) for name in POLLUTANTS] for each in latest.values()], float)
    own = np.arange(len(sites.km))[:, None] == owners
    return weighted_means(own.astype(float), values.reshape(-1, len(POLLUTANTS)))


def _weather(region: Region, sites: Sites, reports: list[Weather]) -> Array:
    """Interpolates the weather to each site by inverse distance, and returns [site, feature]."""
    numeric = [name for name in Weather.measures if name != "condition"]
    values = np.array([[getattr(each, name) for name in numeric] for each in reports], float)
    *plain, speed, direction = values.reshape(-1, len(numeric)).T
    winds = (speed * part(np.radians(direction)) for part in (np.sin, np.cos))
    condition = [CONDITIONS.index(w.condition) if w.condition else np.nan for w in reports]
    weights = (distance_matrix(sites.km, _km(region, reports)) + 1) ** -2
    return weighted_means(weights, np.column_stack([*plain, speed, *winds, condition]))


def _congestion(region: Region, sites: Sites, traffic: list[Traffic]) -> Array:
    near = distance_matrix(sites.km, _km(region, traffic)) <= STREET_KM
    return weighted_means(near * 1.0, np.array([CONGESTION[t.status] for t in traffic])[:, None])


def _land_use(region: Region, sites: Sites, pois: list[Poi]) -> Array:
    """Returns log(1 + count) of the points of interest near each site, as [site, category]."""
    common = [name for name, _ in Counter(p.category for p in pois).most_common(POI_CATEGORIES)]
    counts = np.array([[p.count * (p.category == name) for name in common] for p in pois])
    km, counts = _km(region, pois), counts.reshape(len(pois), len(common))
    near = (np.linalg.norm(km - site, axis=1) <= STREET_KM for site in sites.km)
    return np.asarray(np.log1p([counts[each].sum(axis=0) for each in near]))
