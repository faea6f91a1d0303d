"""Fuzzy readings: each degree of membership becomes a column of a continuous network."""

from collections.abc import Mapping

import numpy as np

from hazegrid.fusion.columns import Array, Table, count_rows, read_numbers


def memberships(table: Table, name: str, peaks: Mapping[str, float]) -> dict[str, Array]:
    """A column `name_set` per fuzzy set: 1 at the set's peak, falling to 0 at its neighbours'."""
    places = np.array(list(peaks.values()), float)
    if len(places) < 2 or not (np.isfinite(places).all() and (np.diff(places) > 0).all()):
        raise ValueError(f"{name} needs two or more peaks, in rising order")
    values = read_numbers(table, [name], count_rows(table, [name]))[0]
    shapes = zip(peaks, np.eye(len(places)), strict=True)
    return {f"{name}_{label}": np.interp(values, places, shape) for label, shape in shapes}
