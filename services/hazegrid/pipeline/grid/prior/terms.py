"""Ways in which kriging may be wrong in an hour. A region learns how much of each to add.

Each is on the scale of square roots, and is nil where the air is uniform and still.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import RANGE_KM, Kriging, KrigingSolution, Observations
from hazegrid.pipeline.grid.gaps import mean_of

TERMS = (
    *("stretched_east", "stretched_north_east", "stretched_downwind", "less_noise", "majority"),
    *("carried_by_wind", "carried_by_flow", "far_change", "common_change"),
)
CALM = 0.7  # m/s, at which the wind's direction counts by half
LAG_KM = 10  # at which a station's lead or lag counts by half
FLOW_KM = 20
COMMON_LEAP, MOST_CHANGE = 6, 8  # in an hour; beyond these, little has been learned
SMOOTHING = 0.2  # the nugget under which slopes are taken


class Terms:
    def __init__(self, kriging: Kriging, before: Array, wind: Array) -> None:
        self._kriging, self._known = kriging, np.isfinite(before)
        self._wind = wind / (np.linalg.norm(wind) + CALM)
        changes = kriging.roots - np.sqrt(before)
        # A leap that all stations share, as when smoke arrives, says nothing of who lags.
        changes *= np.exp(-((mean_of(changes) / COMMON_LEAP) ** 4))
        self._changes = np.nan_to_num(changes).clip(-MOST_CHANGE, MOST_CHANGE)
        self._stretches = _stretches(*kriging.between)
        self._slopes = np.zeros((len(before), 2))
        if self._known.any():
            self._slopes[self._known] = _slopes(kriging.known.km[self._known], before[self._known])

    def at(self, reach: KrigingSolution) -> Array:
        """[place, term]"""
        (east, north), changes = self._wind, self._changes
        # How the estimate would move if the variogram did, to first order.
        along, across = (
            _dot(own, reach.duals) - _dot(reach.weights, reach.duals @ theirs)
            for own, theirs in zip(_stretches(*reach[:4]), self._stretches, strict=True)
        )
        # Air that has just changed at a station has yet to reach what lies beyond it.
        lagged = reach.weights / (reach.distance + LAG_KM)
        beyond = np.column_stack([lagged * axis @ changes for axis in (reach.east, reach.north)])
        common = reach.heard @ changes / np.maximum(reach.heard @ (1.0 * self._known), 1)
        return np.column_stack(
            [
                along,
                across,
                (east**2 - north**2) * along + 2 * east * north * across,
                _dot(reach.weights, reach.duals * self._kriging.known.noise),
                self._majority(reach),
                beyond @ self._wind,
                _dot(beyond, self._flow(reach)),
                lagged * reach.distance @ changes,
                np.broadcast_to(common, len(along)),
            ]
        )

    def _majority(self, reach: KrigingSolution) -> Array:
        """Towards the weighted median: at a front, a place lies on one side, and not between."""
        weights, gaps = reach.weights.clip(0), self._kriging.roots - reach.roots[:, None]
        total = weights.sum(axis=1)
        spread = _dot(weights, abs(gaps)) / total + 0.05
        return np.asarray(spread * _dot(weights, np.tanh(gaps * (2 / spread[:, None]))) / total)

    def _flow(self, reach: KrigingSolution) -> Array:
        """The way that the field itself is moving: stations nearby fall where it slopes up."""
        slopes, changes = self._slopes, self._changes
        sums = np.column_stack([slopes * changes[:, None], _dot(slopes, slopes), changes**2])
        near = reach.heard / (FLOW_KM**2 + reach.distance**2) @ sums
        return np.asarray(-3 * near[:, :2] / np.sqrt(near[:, 2:3] * near[:, 3:] + 1e-18))


def _stretches(east: Array, north: Array, km: Array, correlation: Array) -> tuple[Array, Array]:
    """How the correlation changes as the variogram is stretched east, and north-east."""
    rate = correlation / (RANGE_KM * km + 1e-9)
    return rate * (east * east - north * north), 2 * rate * east * north


def _slopes(km: Array, pm25: Array) -> Array:
    """[station, axis], up to a common factor."""
    reach = Kriging(Observations(km, pm25, np.full(len(km), SMOOTHING))).at(km)
    rate = -reach.correlation * reach.duals / (reach.distance + LAG_KM)
    return np.column_stack([_dot(rate, reach.east), _dot(rate, reach.north)])


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", a, b))
