"""Divides the plane into overlapping patches, each of which is interpolated from nearby stations.

Kriging from all of n stations takes n³ steps. Here each patch has a fixed number of stations, so
the cost grows only with n, and a reading affects only the patches that it is in. Where patches
overlap, their estimates are blended by weights that fall smoothly to 0, so the map has no seams.
This is the partition of unity method (Wendland, 2002, "Fast evaluation of radial basis functions").

A small network is one patch, which gives exactly the result of kriging from all its stations.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from hazegrid.compiled import compiled
from hazegrid.domain.arrays import Array
from hazegrid.geostat.distances import bounds

MAX_SINGLE_PATCH = 300  # stations; up to this many, exact kriging is affordable
PATCH_STATIONS = 32
# A few of a patch's stations are farther out, one in each direction. Otherwise a patch between two
# towns would see only the nearer town.
DIRECTIONS = np.exp(2j * np.pi * np.arange(8) / 8).view(float).reshape(-1, 2)
MAX_SEARCH_KM = 200  # for those stations
NEAREST_STATIONS = PATCH_STATIONS - len(DIRECTIONS)
OVERLAP = 0.1  # a patch extends past each side of its box by this share of the box's size
MAX_EXTENT = 1.0  # of a patch from its centre, as a share of the radius of its nearest stations
MIN_HALF_KM = 0.02  # ends the splitting around very many stations at one spot
# The first box holds any region and its stations. As it is fixed, a new station changes only the
# boxes near it.
FIRST_CENTRE_KM, FIRST_HALF_KM = 256.0, 512.0
BLOCK_VALUES = 400_000  # in a [patch, station, place] array, so that it fits the processor's cache
SIMD_PLACES = 16  # a block's rows are padded to a multiple of this, for SIMD instructions
MIN_FILL = 0.75  # the share of a block's row that a patch's places must roughly fill
MAX_MISSING = 0.999  # of a place's shares, beyond which the others are too imprecise to use
BAND_KM = 4  # the height of the bands by which places are sorted, to find those in each patch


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

    def __init__(self, km: Array, splits_early: bool = False) -> None:
        """With `splits_early`, even fewer than `MAX_SINGLE_PATCH` stations are divided."""
        self._km = km
        self.centres, self.halves = np.full((1, 2), FIRST_CENTRE_KM), np.full((1, 2), FIRST_HALF_KM)
        self.radii, self.members = np.full(1, np.inf), np.arange(len(km))[None]
        self.home = np.zeros(len(km), int)
        if len(km) > (PATCH_STATIONS if splits_early else MAX_SINGLE_PATCH):
            self._split(tree := cKDTree(km, leafsize=32, balanced_tree=False))
            self._choose_members(tree)

    def __len__(self) -> int:
        return len(self.centres)

    def blend(self, km: Array, estimate: Estimator) -> Array:
        """Returns [column, place]: the weighted mean of the patches' estimates at the places `km`.

        There must be at least one place. A patch's NaN is skipped, unless the patches that give
        NaN have nearly all the weight.
        """
        return self._estimates(self.blocks_at(km), estimate, len(km))

    def left_out(self, stations: Array, estimate: Estimator) -> Array:
        """Returns [column, station]: estimates at these stations, each made without that station.

        `stations` are indices. Only a station's home patch is used.
        """
        order = self.home[stations].argsort(kind="stable")
        whole = np.ones(len(stations), np.float32)
        blocks = self._blocks(self._km[stations], self.home[stations][order], order, whole)
        blocks = (block._replace(without=stations[block.places]) for block in blocks)
        return self._estimates(blocks, estimate, len(stations))

    def _estimates(self, blocks: Iterable[Block], estimate: Estimator, count: int) -> Array:
        return _combine(blocks, estimate, count) if len(self) > 1 else _joined(blocks, estimate)

    def blocks_at(self, km: Array) -> Iterator[Block]:
        """Yields blocks that together hold each of the places `km` in every patch that it is in."""
        if len(self) == 1:
            whole = np.ones(len(km), np.float32)
            return self._blocks(km, np.zeros(len(km), int), np.arange(len(km)), whole)
        patches, places = self._candidates(km)
        weights = np.empty(len(places), np.float32)
        count = _keep_overlapped(km, self.centres, self.halves, patches, places, weights)
        return self._blocks(km, patches[:count], places[:count], weights[:count])

    def _candidates(self, km: Array) -> tuple[Array, Array]:
        """Returns rows of a patch and a place, sorted by patch, that include every overlap.

        Places are sorted from west to east within bands. A patch then has one run in each band.
        """
        if (abs((corners := bounds(km)) - FIRST_CENTRE_KM) > FIRST_HALF_KM).any():
            raise ValueError("a place lies outside all the patches")
        near = self.overlapping(*corners)
        size = corners[1] - corners[0]
        extents = self._corners[..., near] - corners[0, :, None]
        (west, south), (east, north) = extents.clip(0, size[:, None])
        bands, owners = _ranges(*(np.array([south, north + BAND_KM]) / BAND_KM).astype(int))
        width = size[0] + 1
        keys = np.floor((km[:, 1] - corners[0, 1]) / BAND_KM) * width + (km[:, 0] - corners[0, 0])
        order = keys.argsort()
        ends = bands * width + [west[owners], east[owners] + 0.5]
        positions, runs = _ranges(*keys[order].searchsorted(ends))
        return near[owners][runs], order[positions]

    def overlapping(self, south_west: Array, north_east: Array) -> Array:
        """Returns the numbers of the patches that overlap a rectangle with these corners."""
        (west, south), (east, north) = self._corners
        inside = (west < north_east[0]) & (east > south_west[0])
        return np.flatnonzero(inside & (south < north_east[1]) & (north > south_west[1]))

    @cached_property
    def _corners(self) -> Array:
        """The patches' extents, as [south-west and north-east corner, east and north, patch]."""
        extents = self.halves * (1 + 2 * OVERLAP)
        return np.ascontiguousarray([(self.centres - extents).T, (self.centres + extents).T])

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
        for column, stations in enumerate(self._outer_stations(tree).T, NEAREST_STATIONS):
            is_new = (members != stations[:, None]).all(axis=1)
            members[is_new, column] = stations[is_new]
        self.members = members

    def _outer_stations(self, tree: cKDTree) -> Array:
        """Returns [patch, direction]: a station out that way or, if there is none, the nearest.

        The search starts at twice a patch's radius, and doubles its distance across empty land.
        """
        centres = self.centres.repeat(len(DIRECTIONS), axis=0)
        steps = (2 * self.radii[:, None, None] * DIRECTIONS).reshape(-1, 2)
        gaps, outer = tree.query(centres + steps)
        lengths = np.hypot(*steps.T)
        rows = np.flatnonzero((gaps >= lengths) & (lengths > 0))  # it led back towards the patch
        while len(rows := rows[lengths[rows] < MAX_SEARCH_KM]):
            steps[rows], lengths[rows] = 2 * steps[rows], 2 * lengths[rows]
            gaps, found = tree.query(centres[rows] + steps[rows])
            is_that_way = gaps < lengths[rows]
            outer[rows[is_that_way]], rows = found[is_that_way], rows[~is_that_way]
        return np.asarray(outer.reshape(len(self), -1))

    def _blocks(self, km: Array, patches: Array, places: Array, shares: Array) -> Iterator[Block]:
        """Packs rows of a patch, a place and a share into blocks. Rows must be sorted by patch."""
        size = self.members.shape[1]
        starts = np.flatnonzero(np.diff(patches, prepend=-1))
        counts = np.diff(starts, append=len(patches))
        # Sorted so that a block's patches have similar counts.
        waiting = np.argsort(-counts, kind="stable")
        widest = max(BLOCK_VALUES // size // SIMD_PLACES, 1) * SIMD_PLACES
        while len(waiting):
            longest = -(-int(counts[waiting[0]]) // SIMD_PLACES) * SIMD_PLACES
            fitting = max(BLOCK_VALUES // (size * max(size, longest)), 1)
            shortest = MIN_FILL * longest - SIMD_PLACES
            fitting = int(np.count_nonzero(counts[waiting[:fitting]] >= shortest))
            chosen, waiting = waiting[:fitting], waiting[fitting:]
            for first in range(0, longest, widest):
                columns = np.arange(first, min(first + widest, longest))
                rows = starts[chosen, None] + np.minimum(columns, counts[chosen, None] - 1)
                own, members = places[rows], self.members[patches[starts[chosen]]]
                weights = shares[rows] * (columns < counts[chosen, None])
                yield Block(members, own, km.take(own, axis=0), weights)


def patches_of(km: Array, splits_early: bool = False) -> Patches:
    """Returns the patches of stations at `km`. The same stations often report hour after hour."""
    return _cached_patches(km.astype(float).tobytes(), splits_early)


@lru_cache(maxsize=8)
def _cached_patches(km: bytes, splits_early: bool) -> Patches:
    return Patches(np.frombuffer(km).reshape(-1, 2), splits_early)


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Returns the integers of several ranges in one array, and the index of each one's range."""
    owners = np.arange(len(starts)).repeat(counts := stops - starts)
    return np.arange(len(owners)) + (stops - counts.cumsum()).repeat(counts), owners


@compiled
def _keep_overlapped(
    km: Array, centres: Array, halves: Array, patches: Array, places: Array, shares: Array
) -> int:
    """Moves up the rows whose place is in their patch, gives them `shares`, and counts them."""
    totals, count = np.zeros(len(km)), 0
    for row in range(len(places)):
        patch, place, weight = patches[row], places[row], 1.0
        for axis in range(2):
            outwards = abs(km[place, axis] - centres[patch, axis]) / halves[patch, axis]
            ramp = min(max((1 - outwards) * (1 / (4 * OVERLAP)) + 0.5, 0), 1)
            weight *= ramp * ramp  # squared, so that the slope is smooth at the edge
        patches[count], places[count], shares[count] = patch, place, weight
        totals[place] += weight
        count += weight > 0
    for row in range(count):
        shares[row] /= totals[places[row]]
    return count


def _joined(blocks: Iterable[Block], estimate: Estimator) -> Array:
    """Returns [column, place] for the blocks of a single patch, which hold its places in order."""
    parts = (
        np.array(estimate(block), np.float32)[:, 0, : np.count_nonzero(block.shares)]
        for block in blocks
    )
    return np.concatenate([*parts], axis=1)


def _combine(blocks: Iterable[Block], estimate: Estimator, count: int) -> Array:
    """Returns the blocks' estimates of `count` places as [column, place], weighted by share."""
    totals = missing = np.zeros((0, count), np.float32)
    for block in blocks:
        values = np.array(estimate(block), np.float32).reshape(-1, block.places.size)
        if not len(totals):
            totals, missing = (np.zeros((len(values), count), np.float32) for _ in range(2))
        _add_shares(values, block.places.ravel(), block.shares.ravel(), totals, missing)
    for column in np.flatnonzero(missing.any(axis=1)):
        totals[column] /= np.where(missing[column] < MAX_MISSING, 1 - missing[column], np.nan)
    return totals


@compiled
def _add_shares(values: Array, places: Array, shares: Array, totals: Array, missing: Array) -> None:
    """Adds each value's share to its place's total or, for NaN, to the share that is `missing`."""
    for column in range(len(values)):
        for row in range(len(places)):
            place, value = np.uint64(places[row]), values[column, row]
            if np.isnan(value):
                missing[column, place] += shares[row]
            else:
                totals[column, place] += shares[row] * value
