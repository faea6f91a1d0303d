"""Chance that does not depend on the order in which it is asked for."""

import hashlib

import numpy as np

from hazegrid.domain.arrays import Array


def seed_of(*keys: int | str) -> int:
    return int.from_bytes(hashlib.sha256("/".join(map(str, keys)).encode()).digest()[:8])


def chance(*keys: int | str) -> np.random.Generator:
    """The same keys give the same draws, whatever else has been drawn."""
    return np.random.default_rng(seed_of(*keys))


class Wave:
    """Smooth noise in time, with a spread of about 1. Its three periods never line up."""

    def __init__(self, random: np.random.Generator, period_hours: float) -> None:
        self._phases = random.uniform(0, 2 * np.pi, 3)
        self._speeds = 2 * np.pi / (period_hours * np.array([0.43, 1, 2.71]))

    def __call__(self, hours: float | Array) -> Array:
        angles = np.multiply.outer(hours, self._speeds) + self._phases
        return np.asarray(0.8 * np.sin(angles).sum(axis=-1))
