"""Computes the prior and the forest's features at any place, from one hour's evidence.

Coordinates are not among the features, because the forest would use them to memorise stations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.sources import LOW_COST
from hazegrid.geostat.distances import offsets
from hazegrid.geostat.evidence import WIND_EAST, WIND_NORTH, WIND_SPEED, Evidence, UsedStations
from hazegrid.geostat.kriging import from_sqrt
from hazegrid.geostat.persistence import PersistenceModel
from hazegrid.geostat.prior.fit import PriorParameters
from hazegrid.geostat.prior.model import Prior, PriorEstimate
from hazegrid.pipeline.grid.records.traffic import CongestionMap

FULL_WIND = 3.0  # from this many m/s, the air upwind counts in full
WIDE_KM, WEATHER_KM = 20, 5  # inverse distance weights level off within these distances


class PlaceFeatures(NamedTuple):
    """What the learner needs to know of some places. Each array has a row for each place."""

    prior: Array  # µg/m³
    features: Array  # [place, one of `FEATURES`]
    nearest_km: Array  # to a station that is used
    age: Array  # the mean age in hours of the readings, weighted by their nearness
    suggestions: Array  # [place, one of `GRID_SOURCES`]: log corrections for the fuser to weigh
    plume: Array  # the share of the prior that comes from a confirmed plume


@dataclass(frozen=True)
class FeatureBuilder:
    """Computes `PlaceFeatures` for one hour, for the map's cells and for training rows alike."""

    evidence: Evidence
    parameters: PriorParameters
    roads: CongestionMap
    persistence: PersistenceModel

    @cached_property
    def prior(self) -> Prior:
        return Prior(self.stations, self.evidence.weather.wind, self.parameters, self.roads.cells)

    @property
    def stations(self) -> UsedStations:
        return self.evidence.stations

    def only(self, kept: Array) -> Self:
        """Returns a builder that uses only the stations which a mask or an index array picks."""
        stations = self.stations.only(kept)
        return self if len(stations) == len(self.stations) else self._using(stations)

    def at(self, km: Array) -> PlaceFeatures:
        """Returns the features at the places `km`, from all the stations."""
        rows = self._build(km, estimate := self.prior.at(km))
        if trusted := self._trusted_only:
            rows.suggestions[:, LOW_COST] = to_log(estimate.pm25) - to_log(
                trusted.prior.at(km).pm25
            )
        elif not self.stations.reference.all():
            # The sensors alone make the prior, so there is no other prior for them to move.
            rows.suggestions[:, LOW_COST] = 0
        return rows

    def left_out(self) -> list[Array]:
        """Returns the columns of `PlaceFeatures` at each trusted station, computed without it.

        It needs two or more stations.
        """

        def build(stations: UsedStations) -> PlaceFeatures:
            builder = self if stations is self.stations else self._using(stations)
            return builder._build(stations.km, builder.prior.left_out())

        return self.stations.cross_validate(build)

    def _using(self, stations: UsedStations) -> Self:
        return replace(self, evidence=self.evidence._replace(stations=stations))

    @cached_property
    def _trusted_only(self) -> Self | None:
        """A builder that uses only references, or None unless both they and sensors report."""
        trusted = self.stations.trusted
        return self.only(trusted) if trusted.any() and not trusted.all() else None

    def _build(self, km: Array, estimate: PriorEstimate) -> PlaceFeatures:
        stations, kriged, sites = self.stations, estimate.kriged, self.evidence.weather
        prior, distance = estimate.pm25.astype(np.float32), kriged.distance
        centre, logs = to_log(prior), to_log(stations.pm25)
        nearest_km, near = distance.min(axis=1).astype(np.float32), 1 / (distance**2 + 1)

        east, north = offsets(km, sites.km)
        weather = _means(1 / (east**2 + north**2 + WEATHER_KM**2), sites.values)
        east, north, *_ = kriged.lags
        downwind = np.nan_to_num(east * weather[:, [WIND_EAST]] + north * weather[:, [WIND_NORTH]])
        upwind = near * np.maximum(downwind, 0) / (distance + 1)
        upwind_gap, traffic = _means(upwind, logs[:, None])[:, 0] - centre, self.roads.around(km)

        _, pm10, *gases = to_log(stations.pollutants).T
        by_station = [logs, logs**2, stations.age, logs - to_log(stations.previous), pm10 - logs]
        mean, square, age, *others = _means(near, np.column_stack([*by_station, *gases])).T
        wide_mean, wide_square = _means(
            1 / (distance + WIDE_KM), np.column_stack([logs, logs**2])
        ).T
        features = [  # in the order of `FEATURES`
            *(centre, kriged.variance, nearest_km, logs[distance.argmin(axis=1)] - centre),
            *(mean - centre, _spread(mean, square)),
            *(wide_mean - centre, _spread(wide_mean, wide_square)),
            *(to_log(from_sqrt(kriged.sqrt_pm25)) - centre, upwind_gap, *others, weather),
            *(
                np.full(len(km), self.evidence.local_hour),
                np.nan_to_num(traffic),
                estimate.land_use,
            ),
        ]
        suggestions = [  # in the order of `GRID_SOURCES`
            centre - self.persistence.norm,
            np.full(len(km), np.nan),
            upwind_gap * np.minimum(weather[:, WIND_SPEED] / FULL_WIND, 1),
            traffic - kriged.weights @ self.roads.around(stations.km),
        ]
        table = np.column_stack(features).astype(np.float16)
        plume = estimate.plume / (estimate.pm25 + 1e-9)
        return PlaceFeatures(prior, table, nearest_km, age, np.column_stack(suggestions), plume)


def _means(weights: Array, values: Array) -> Array:
    """Returns [place, column] means of [site, column] values, under [place, site] weights.

    NaN values are skipped, and a column that no site has gives NaN.
    """
    present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(weights @ np.where(present, values, 0) / (weights @ present))


def _spread(mean: Array, mean_square: Array) -> Array:
    """Returns the standard deviation."""
    return np.asarray(np.sqrt(np.maximum(mean_square - mean**2, 0)))
