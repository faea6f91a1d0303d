"""Fast prediction for rows that resemble their neighbours, as a map's cells do.

Rows descend a tree in blocks of 64, and a block's rows at a node are the bits of one integer. Most
tests send a whole block one way, which its lowest and highest values show without reading a row.

A leaf's class shares are added where a run of its rows starts and subtracted where it ends, so a
running sum gives each row's votes. The shares are integers, so the sums are exact and no row's
result depends on another row.

Hot loops use unsigned indices, because numba checks signed ones for being negative.
"""

import math

import numpy as np

from hazegrid.compiled import compiled
from hazegrid.forest.kernels import Trees
from hazegrid.formats.arrays import Array

BLOCK = 64
BLOCKS_AT_ONCE = 32  # so that their features and votes stay in the processor's cache
ALL_VOTES = 2**30  # the trees share this many, which is finer than float32 and fits in int32
NO_ROWS, ALL_ROWS, ONE = np.uint64(0), ~np.uint64(0), np.uint64(1)
# The top six bits of a power of two times this de Bruijn sequence identify the power.
DE_BRUIJN, TO_TOP_SIX = np.uint64(0x03F79D71B4CB0A89), np.uint64(58)
BIT_NUMBERS = np.argsort((DE_BRUIJN << np.arange(64, dtype=np.uint64)) >> TO_TOP_SIX).astype("u1")
# numba has no float16, so such a value is looked up by its bits.
FLOAT16_VALUES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def predict(trees: Trees, x: Array, voting: Array) -> Array:
    """Returns the mean class shares of the leaves that each row reaches, as [row, class].

    `voting` is [tree, row], or [1, row] for all trees, and says which trees vote on each row.
    """
    x = x.view(np.uint16) if x.dtype == np.float16 else x.astype(np.float32, copy=False)
    # The kernel gets a flat array and its strides, or it would be compiled again for each layout.
    strides = (1, len(x)) if np.isfortran(x) else (x.shape[1], 1)
    flat = x.ravel("F" if np.isfortran(x) else "C")
    flat.flags.writeable = False
    _, max_leaves, classes = trees.counts.shape
    shares, step = np.empty((len(x), classes), np.float32), BLOCKS_AT_ONCE * BLOCK
    columns = np.empty((x.shape[1], BLOCKS_AT_ONCE, BLOCK), np.float32)
    bounds = np.empty((x.shape[1], BLOCKS_AT_ONCE, 2), np.float32)
    changes = np.empty((step, classes), np.int32)
    # The nodes still to visit, each with its blocks, their rows, and how many blocks there are.
    nodes, sizes = np.empty((2, max_leaves), np.uint64)
    blocks = np.empty((max_leaves, BLOCKS_AT_ONCE), np.uint8)
    members = np.empty(blocks.shape, np.uint64)
    stack, vote = (nodes, blocks, members, sizes), np.empty(classes, np.int32)
    for start in range(0, len(x), step):
        some = slice(start, start + step)
        changes.fill(0)
        _fill_blocks(
            flat[start * strides[0] :], len(x[some]), strides, FLOAT16_VALUES, columns, bounds
        )
        _descend(trees, columns, bounds, _as_bits(voting[:, some]), stack, vote, changes)
        _sum_changes(changes, vote, shares[some])
    return shares


def _as_bits(flags: Array) -> Array:
    """Packs flags, [tree, row], into one integer for each block, as [tree, block]."""
    padded = np.zeros((len(flags), math.ceil(flags.shape[1] / BLOCK) * BLOCK), bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded, axis=1, bitorder="little").view("<u8")


@compiled
def _fill_blocks(
    x: Array,
    count: int,
    strides: tuple[int, int],
    float16_values: Array,
    columns: Array,
    bounds: Array,
) -> None:
    """Copies `count` rows to `columns`, [feature, block, row], and blocks' extremes to `bounds`.

    A missing value becomes -inf, which likewise is above no threshold.
    """
    for block in range((count + BLOCK - 1) // BLOCK):
        for feature in range(len(columns)):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            first = block * BLOCK * strides[0] + feature * strides[1]
            for row in range(min(BLOCK, count - block * BLOCK)):
                stored = x[np.uint64(first + row * strides[0])]
                value = float16_values[np.uint16(stored)] if x.itemsize == 2 else np.float32(stored)
                value = value if value > -np.inf else np.float32(-np.inf)
                columns[feature, block, row] = value
                low, high = low if low < value else value, high if high > value else value
            bounds[feature, block, 0], bounds[feature, block, 1] = low, high


@compiled
def _descend(
    trees: Trees,
    columns: Array,
    bounds: Array,
    voting: Array,
    stack: tuple[Array, Array, Array, Array],
    vote: Array,
    changes: Array,
) -> None:
    """Adds to `changes`, [row, class], how each row's votes differ from the previous row's.

    A block's first row is compared with no votes. `stack` and `vote` are working space.
    """
    feature, threshold, child, leaf, counts, _ = trees
    nodes, blocks, members, sizes = stack
    for tree in range(len(child)):
        nodes[0], sizes[0], height = 0, voting.shape[1], ONE
        for i in range(sizes[0]):
            blocks[0, i], members[0, i] = i, voting[min(tree, len(voting) - 1), i]
        while height:
            top = height = height - ONE
            node, size = nodes[top], sizes[top]
            if size == 0:
                continue
            if child[tree, node] == node:
                at, total = leaf[tree, node], 1e-9
                for k in range(len(vote)):
                    total += counts[tree, at, k]
                for k in range(len(vote)):
                    vote[k] = counts[tree, at, k] * (ALL_VOTES / len(child) / total) + 0.5
                for i in range(size):
                    start, rows = blocks[top, i] * np.uint64(BLOCK), members[top, i]
                    edges, sign = rows ^ (rows << ONE), 1
                    while edges:
                        row = start + BIT_NUMBERS[(edges & -edges) * DE_BRUIJN >> TO_TOP_SIX]
                        for k in range(len(vote)):
                            changes[row, k] += sign * vote[k]
                        edges, sign = edges & (edges - ONE), -sign
                continue
            tested, cut = feature[tree, node], threshold[tree, node]
            # Listing the blocks that straddle the threshold leaves no branch to mispredict.
            straddling = np.uint64(0)
            for i in range(size):
                low, high = bounds[tested, blocks[top, i], 0], bounds[tested, blocks[top, i], 1]
                members[top + ONE, i] = ALL_ROWS * np.uint64(low > cut)
                blocks[top + ONE, straddling] = i
                straddling += np.uint64((low <= cut) & (high > cut))
            for j in range(straddling):
                entry = blocks[top + ONE, j]
                block, above = blocks[top, entry], NO_ROWS
                for row in range(BLOCK):
                    above |= np.uint64(columns[tested, block, row] > cut) << np.uint64(row)
                members[top + ONE, entry] = above
            left = right = np.uint64(0)
            for i in range(size):
                block, rows = blocks[top, i], members[top, i]
                above = rows & members[top + ONE, i]
                # An entry with no rows is overwritten by the next, which saves a branch.
                blocks[top, left], members[top, left] = block, rows ^ above
                blocks[top + ONE, right], members[top + ONE, right] = block, above
                left, right = left + np.uint64(above != rows), right + np.uint64(above != NO_ROWS)
            nodes[top], sizes[top] = child[tree, node], left
            nodes[top + ONE], sizes[top + ONE] = child[tree, node] + ONE, right
            height += np.uint64(2)


@compiled
def _sum_changes(changes: Array, votes: Array, shares: Array) -> None:
    """Fills `shares` with the running sum of `changes` within each block, scaled to sum to 1."""
    for row in range(len(shares)):
        carried, total = row % BLOCK > 0, 0
        for k in range(len(votes)):
            votes[k] = carried * votes[k] + changes[row, k]
            total += votes[k]
        scale = np.float32(1 / total)
        for k in range(len(votes)):
            shares[row, k] = np.float32(votes[k]) * scale
