"""Divides the plane into overlapping patches, each of which is interpolated from nearby stations.

Kriging from all of n stations takes n³ steps. Here each patch has a fixed number of stations, so
the cost grows only with n, and a reading affects only the patches that it is in. Where patches
overlap, their estimates are blended by weights that fall smoothly to 0, so the map has no seams.
This is the partition of unity method (Wendland, 2002, "Fast evaluation of radial basis functions").

A small network is one patch, which gives exactly the result of kriging from all its stations.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import cKDTree

from hazegrid.domain.arrays import Array
from hazegrid.geostat.distances import bounds

MAX_SINGLE_PATCH = 300  # stations; up to this many, one large patch costs less than many small ones
PATCH_STATIONS = 64
# A few of a patch's stations are farther out, one in each direction. Otherwise a patch between two
# towns would see only the nearer town.
DIRECTIONS = np.exp(2j * np.pi * np.arange(8) / 8).view(float).reshape(-1, 2)
NEAREST_STATIONS = PATCH_STATIONS - len(DIRECTIONS)
OVERLAP = 0.15  # a patch extends past each side of its box by this share of the box's size
MAX_EXTENT = 0.8  # of a patch from its centre, as a share of the radius of its nearest stations
MIN_HALF_KM = 0.02  # ends the splitting around very many stations at one spot
# The first box holds any region and its stations. As it is fixed, a new station changes only the
# boxes near it.
FIRST_CENTRE_KM, FIRST_HALF_KM = 256.0, 512.0
BLOCK_VALUES = 150_000  # in a [patch, station, place] array, so that it fits the processor's cache


class Block(NamedTuple):
    """Some patches, each with the same number of places, to be estimated in one step."""

    members: Array  # [patch, station]: the indices of each patch's stations
    places: Array  # [patch, place]: indices of places; a short row repeats its last one
    km: Array  # [patch, place, 2]
    shares: Array  # [patch, place]: the patch's weight at the place, or 0 for such a repeat
    without: Array | None = None  # [patch, place]: the index of a station to leave out


Estimator = Callable[[Block], Sequence[Array]]  # returns columns, each as [patch, place]


class Patches:
    """The patches of some stations, which are small where the stations are dense.

    Attributes:
        centres: [patch, 2] in km. The patches' boxes cover the plane and do not overlap.
        halves: [patch, 2]: half the width and half the height of each box.
        radii: The distance from each centre within which the patch has all the stations.
        members: [patch, station]: the indices of each patch's stations.
        home: For each station, the patch whose box it is in.
    """

    def __init__(self, km: Array) -> None:
        self._km = km
        self.centres, self.halves = np.full((1, 2), FIRST_CENTRE_KM), np.full((1, 2), FIRST_HALF_KM)
        self.radii, self.members = np.full(1, np.inf), np.arange(len(km))[None]
        self.home = np.zeros(len(km), int)
        if len(km) > MAX_SINGLE_PATCH:
            self._split(tree := cKDTree(km))
            self._choose_members(tree)

    def __len__(self) -> int:
        return len(self.centres)

    def blend(self, km: Array, estimate: Estimator) -> Array:
        """Returns [column, place]: the weighted mean of the patches' estimates at the places `km`.

        A patch's NaN is skipped, unless all the patches at that place give NaN.
        """
        return _combine(self.blocks_at(km), estimate, len(km))

    def left_out(self, stations: Array, estimate: Estimator) -> Array:
        """Returns [column, station]: estimates at these stations, each made without that station.

        `stations` are indices. Only a station's home patch is used.
        """
        order = self.home[stations].argsort(kind="stable")
        blocks = self._blocks(
            self._km[stations], self.home[stations][order], order, np.ones(len(order))
        )
        blocks = (block._replace(without=stations[block.places]) for block in blocks)
        return _combine(blocks, estimate, len(stations))

    def blocks_at(self, km: Array) -> Iterator[Block]:
        """Yields blocks that together hold each of the places `km` in every patch that it is in."""
        if len(self) == 1:
            return self._blocks(km, np.zeros(len(km), int), np.arange(len(km)), np.ones(len(km)))
        near = self.overlapping(*bounds(km))
        # Sorting the places by how far east they are gives each patch one run of them to look at.
        order, extents = km[:, 0].argsort(), self.halves[near, 0] * (1 + 2 * OVERLAP)
        starts, stops = km[order, 0].searchsorted(self.centres[near, 0] + [-extents, extents])
        places = np.concatenate([order[a:b] for a, b in zip(starts, stops, strict=True)])
        patches, weights = near.repeat(stops - starts), np.ones(len(places))
        for axis in (1, 0):
            outwards = abs(km[places, axis] - self.centres[patches, axis])
            ramp = (1 - outwards / self.halves[patches, axis]) / (4 * OVERLAP) + 0.5
            places, patches, weights, ramp = (
                each[ramp > 0] for each in (places, patches, weights, ramp)
            )
            weights *= np.minimum(ramp, 1) ** 2  # squared, so that the slope is smooth at the edge
        return self._blocks(km, patches, places, weights / np.bincount(places, weights)[places])

    def overlapping(self, south_west: Array, north_east: Array) -> Array:
        """Returns the numbers of the patches that overlap a rectangle with these corners."""
        extents = self.halves * (1 + 2 * OVERLAP)
        inside = (self.centres - extents < north_east) & (self.centres + extents > south_west)
        return np.flatnonzero(inside[:, 0] & inside[:, 1])

    def _split(self, tree: cKDTree) -> None:
        """Halves boxes, east to west and north to south in turn, until each is small enough."""
        centres, half, axis = self.centres, self.halves[0], 0
        waiting, box = np.arange(len(self._km)), np.zeros(len(self._km), int)
        finished: list[Array] = []
        while len(centres):
            radii = tree.query(centres, [NEAREST_STATIONS])[0][:, 0]
            extent = np.linalg.norm(half) * (1 + 2 * OVERLAP)
            splits = (extent > MAX_EXTENT * radii) & (half[axis] > MIN_HALF_KM)
            self.home[waiting] = sum(map(len, finished)) + (~splits).cumsum()[box] - 1
            boxes = np.column_stack([centres, np.broadcast_to(half, centres.shape), radii])
            finished.append(boxes[~splits])

            waiting, box = waiting[splits[box]], box[splits[box]]
            box = 2 * (splits.cumsum()[box] - 1) + (self._km[waiting, axis] >= centres[box, axis])
            step = np.eye(2)[axis] * half / 2
            centres = (centres[splits, None] + [-step, step]).reshape(-1, 2)
            half, axis = half - step, 1 - axis
        boxes = np.concatenate(finished)
        self.centres, self.halves, self.radii = boxes[:, :2], boxes[:, 2:4], boxes[:, 4]

    def _choose_members(self, tree: cKDTree) -> None:
        _, members = tree.query(self.centres, PATCH_STATIONS)
        _, outer = tree.query(self.centres[:, None] + 2 * self.radii[:, None, None] * DIRECTIONS)
        for column, stations in enumerate(outer.T, NEAREST_STATIONS):
            is_new = (members != stations[:, None]).all(axis=1)
            members[is_new, column] = stations[is_new]
        self.members = members

    def _blocks(self, km: Array, patches: Array, places: Array, shares: Array) -> Iterator[Block]:
        """Packs rows of a patch, a place and a share into blocks. Rows must be sorted by patch."""
        size = self.members.shape[1]
        starts = np.flatnonzero(np.diff(patches, prepend=-1))
        counts = np.diff(starts, append=len(patches))
        waiting = np.argsort(
            -counts, kind="stable"
        )  # so that a block's patches have similar counts
        while len(waiting):
            longest = int(counts[waiting[0]])
            fitting = max(BLOCK_VALUES // (size * max(size, longest)), 1)
            chosen, waiting = waiting[:fitting], waiting[fitting:]
            for columns in np.array_split(np.arange(longest), -(-size * longest // BLOCK_VALUES)):
                rows = starts[chosen, None] + np.minimum(columns, counts[chosen, None] - 1)
                own, members = places[rows], self.members[patches[starts[chosen]]]
                weights = shares[rows] * (columns < counts[chosen, None])
                yield Block(members, own, km.take(own, axis=0), weights)


def patches_of(km: Array) -> Patches:
    """Returns the patches of stations at `km`. The same stations often report hour after hour."""
    return _cached_patches(km.astype(float).tobytes())


@lru_cache(maxsize=8)
def _cached_patches(km: bytes) -> Patches:
    return Patches(np.frombuffer(km).reshape(-1, 2))


def _combine(blocks: Iterable[Block], estimate: Estimator, count: int) -> Array:
    """Returns the blocks' estimates of `count` places as [column, place], weighted by share."""
    parts = [
        (np.array(estimate(each), np.float32).reshape(-1, each.places.size), each)
        for each in blocks
    ]
    values = np.concatenate([columns for columns, _ in parts], axis=1)
    places = np.concatenate([each.places.ravel() for _, each in parts])
    if np.array_equal(places, np.arange(count)):
        return values
    shares = np.concatenate([each.shares.ravel() for _, each in parts], dtype=np.float32)
    weights = csr_array((shares, (places, np.arange(len(places)))), (count, len(places)))
    present = ~np.isnan(values.T)
    with np.errstate(invalid="ignore"):
        return np.asarray((weights @ np.where(present, values.T, 0) / (weights @ present)).T)
