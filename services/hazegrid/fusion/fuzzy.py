"""Converts a reading to degrees of membership in fuzzy sets, for a continuous network."""

from collections.abc import Mapping

import numpy as np

from hazegrid.fusion.columns import Array, Columns, count_rows, read_numbers


def memberships(table: Columns, name: str, peaks: Mapping[str, float]) -> dict[str, Array]:
    """Returns a column `<name>_<set>` for each fuzzy set, with triangular membership.

    A degree is 1 at the set's peak, and falls to 0 at the neighbouring peaks. The first and the
    last set stay at 1 beyond their peaks.

    >>> memberships({"air": [10, 13]}, "air", {"cold": 10, "mild": 22})
    {'air_cold': array([1.  , 0.75]), 'air_mild': array([0.  , 0.25])}
    """
    points = np.array(list(peaks.values()), float)
    if len(points) < 2 or not (np.isfinite(points).all() and (np.diff(points) > 0).all()):
        raise ValueError(f"{name} needs two or more peaks, in rising order")
    values = read_numbers(table, [name], count_rows(table, [name]))[0]
    shapes = zip(peaks, np.eye(len(points)), strict=True)
    return {f"{name}_{label}": np.interp(values, points, shape) for label, shape in shapes}
