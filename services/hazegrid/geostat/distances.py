"""Euclidean distances between points on a region's plane, whose coordinates are in km."""

import numpy as np

from hazegrid.domain.arrays import Array


def distance_matrix(points: Array, others: Array) -> Array:
    """Returns the distance in km from each of `points` to each of `others`, as [point, other].

    Each argument is [point, 2], in km east and north, and may be empty.

    >>> distance_matrix(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0], [0.0, 1.0]]))
    array([[5., 1.]])
    """
    east, north = offsets(points, others)
    return np.asarray(np.sqrt(east * east + north * north))


def offsets(points: Array, others: Array) -> tuple[Array, Array]:
    """Returns how many km each point lies east, and north, of each other one: [point, other]."""
    return points[:, :1] - others[:, 0], points[:, 1:] - others[:, 1]


def bounds(points: Array) -> Array:
    """Returns the south-west and north-east corners of the rectangle that just holds the points."""
    east, north = points.T  # NumPy is far slower along the first axis of a narrow array
    return np.array([[east.min(), north.min()], [east.max(), north.max()]])
