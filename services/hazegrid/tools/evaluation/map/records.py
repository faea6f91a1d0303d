"""A recording as plain tables by hour and site: the truths, and all that the rivals are given."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.records import CONDITIONS, POLLUTANTS, Poi, Reading, Station, Traffic, Weather
from hazegrid.domain.region import EPOCH, Region
from hazegrid.tools.evaluation.map.recording import Recording, observations, sightings

WEATHER_CARRIED_HOURS = 3
STREET_KM = 2  # traffic and points of interest count within this of a site
POI_CATEGORIES = 8  # the commonest
CONGESTION = {"green": 0.0, "yellow": 0.5, "red": 1.0}


class Sites(NamedTuple):
    """A station has one site for each place where it has stood."""

    stations: Array  # their ids
    since: Array  # the hour
    km: Array
    cells: Array  # -1 off the map
    reference: Array

    @classmethod
    def of(cls, recording: Recording) -> Self:
        region = recording.region
        listed = [each for part in observations(recording.opening) for each in part.stations]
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
            cells=np.array([-1 if c is None or not region.maps(c) else c for c in cells], int),
            reference=np.array([kinds.get(station) != "low-cost" for station, _ in places], bool),
        )

    @property
    def trusted(self) -> Array:
        """As on the map, low-cost sensors stand in where there is no reference station."""
        return self.reference if self.reference.any() else ~self.reference

    def at(self, hour: int) -> dict[str, int]:
        """Each station's site. Before its first date, a station stands at its first place."""
        found: dict[str, int] = {}
        for site in np.argsort(self.since, kind="stable").tolist():
            if self.since[site] <= hour or self.stations[site] not in found:
                found[self.stations[site]] = site
        return found


@dataclass(frozen=True)
class Records:
    """The tables are [hour, site, ...], with NaN for whatever is missing."""

    region: Region
    hours: range
    sites: Sites
    readings: Array  # hourly means, by pollutant
    setting: Array  # the time of day, weather, traffic and points of interest
    photos: dict[tuple[int, int], Array]  # the mean features of those near a site, by row

    @classmethod
    def of(cls, recording: Recording) -> Self:
        region, sites = recording.region, Sites.of(recording)
        pois = [each for part in observations(recording.opening) for each in part.pois]
        land, in_use = _land_use(region, sites, pois), _in_use(recording, sites)
        sites = sites._replace(reference=sites.reference & in_use.any(axis=0))
        readings, setting, photos = [], [], {}
        sky: dict[tuple[float, float], tuple[int, Weather]] = {}
        for row, (hour, envelopes) in enumerate(
            zip(recording.hours, recording.hourly, strict=True)
        ):
            parts = observations(envelopes)
            readings.append(_means([r for part in parts for r in part.readings], sites, hour))
            sky |= {(w.lat, w.lon): (hour, w) for part in parts for w in part.weather}
            sky = {at: each for at, each in sky.items() if each[0] >= hour - WEATHER_CARRIED_HOURS}
            turn = region.start_of(hour).astimezone(region.zone).hour * np.pi / 12
            columns = (
                np.tile([np.sin(turn), np.cos(turn)], (len(sites.km), 1)),
                _weather(region, sites, [weather for _, weather in sky.values()]),
                _congestion(region, sites, [t for part in parts for t in part.traffic]),
                land,
            )
            setting.append(np.hstack(columns, dtype=np.float32))
            if seen := sightings(envelopes):
                km = region.cells.km([each.lat for each in seen], [each.lon for each in seen])
                near = distances(sites.km, km) <= region.label_radius_km
                features = np.array([each.features for each in seen])
                for site in np.flatnonzero(near.any(axis=1) & sites.trusted).tolist():
                    photos[row, site] = features[near[site]].mean(axis=0)
        usable = np.where(in_use[:, :, None], readings, np.nan)
        return cls(region, recording.hours, sites, usable, np.array(setting), photos)

    @property
    def pm25(self) -> Array:
        return self.readings[:, :, 0]

    @property
    def has_low_cost(self) -> bool:
        """Beside reference stations."""
        return bool(np.isfinite(self.pm25[:, ~self.sites.trusted]).any())

    @property
    def days(self) -> Array:
        """Each hour's local date."""
        starts = (self.region.start_of(hour).astimezone(self.region.zone) for hour in self.hours)
        return np.array([start.date() for start in starts], "datetime64[D]")


def distances(here: Array, there: Array) -> Array:
    return np.asarray(np.linalg.norm(here[:, None] - there, axis=2))


def weighted_means(weights: Array, values: Array) -> Array:
    """Of each column, over the rows that have it; NaN where none does."""
    present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(weights @ np.where(present, values, 0) / (weights @ present))


def _km(region: Region, placed: Sequence[Station | Weather | Traffic | Poi]) -> Array:
    return region.cells.km([each.lat for each in placed], [each.lon for each in placed])


def _in_use(recording: Recording, sites: Sites) -> Array:
    """[hour, site]: it is neither muted nor retired. The map hears no other, so no rival does."""
    hours, region = np.array(recording.hours), recording.region
    in_use = np.ones((len(hours), len(sites.km)), bool)
    listed = [each for part in observations(recording.opening) for each in part.stations]
    for each in sorted((s for s in listed if s.status), key=lambda s: s.since or EPOCH):
        since = hours >= region.hour_of(each.since or EPOCH)
        in_use[np.ix_(since, sites.stations == each.station_id)] = each.status == "active"
    return in_use


def _means(readings: list[Reading], sites: Sites, hour: int) -> Array:
    """Of a value that is given twice, the later issue stands."""
    latest: dict[tuple[str, datetime], dict[str, float]] = defaultdict(dict)
    for each in sorted(readings, key=lambda each: each.issued_at or EPOCH):
        given = {name: value for name in POLLUTANTS if (value := getattr(each, name)) is not None}
        latest[each.station_id, each.time] |= given
    site_of = sites.at(hour)
    owners = np.array([site_of.get(station, -1) for station, _ in latest])
    values = np.array([[each.get(name) for name in POLLUTANTS] for each in latest.values()], float)
    own = np.arange(len(sites.km))[:, None] == owners
    return weighted_means(own.astype(float), values.reshape(-1, len(POLLUTANTS)))


def _weather(region: Region, sites: Sites, reports: list[Weather]) -> Array:
    values = np.array(
        [[getattr(each, name) for name in Weather.measures[:-1]] for each in reports], float
    )
    *plain, speed, whence = values.reshape(-1, len(Weather.measures) - 1).T
    winds = (speed * part(np.radians(whence)) for part in (np.sin, np.cos))
    condition = [CONDITIONS.index(w.condition) if w.condition else np.nan for w in reports]
    weights = (distances(sites.km, _km(region, reports)) + 1) ** -2
    return weighted_means(weights, np.column_stack([*plain, speed, *winds, condition]))


def _congestion(region: Region, sites: Sites, traffic: list[Traffic]) -> Array:
    near = distances(sites.km, _km(region, traffic)) <= STREET_KM
    return weighted_means(near * 1.0, np.array([CONGESTION[t.status] for t in traffic])[:, None])


def _land_use(region: Region, sites: Sites, pois: list[Poi]) -> Array:
    common = [name for name, _ in Counter(p.category for p in pois).most_common(POI_CATEGORIES)]
    counts = np.array([[p.count * (p.category == name) for name in common] for p in pois])
    km, counts = _km(region, pois), counts.reshape(len(pois), len(common))
    near = (np.linalg.norm(km - site, axis=1) <= STREET_KM for site in sites.km)
    return np.asarray(np.log1p([counts[each].sum(axis=0) for each in near]))
