"""Gives random numbers that depend only on a key, and not on the order of the calls."""

import hashlib

import numpy as np

from hazegrid.domain.arrays import Array


def seed_of(*keys: int | str) -> int:
    return int.from_bytes(hashlib.sha256("/".join(map(str, keys)).encode()).digest()[:8])


def rng_for(*keys: int | str) -> np.random.Generator:
    """Returns a new random generator, which always gives the same draws for the same keys."""
    return np.random.default_rng(seed_of(*keys))


class SmoothNoise:
    """A smooth random function of time in hours, with a standard deviation of about 1.

    It is a sum of three sine waves, whose periods are chosen so that it takes years to repeat.
    """

    def __init__(self, random: np.random.Generator, period_hours: float) -> None:
        self._phases = random.uniform(0, 2 * np.pi, 3)
        self._speeds = 2 * np.pi / (period_hours * np.array([0.43, 1, 2.71]))

    def __call__(self, hours: float | Array) -> Array:
        angles = np.multiply.outer(hours, self._speeds) + self._phases
        return np.asarray(0.8 * np.sin(angles).sum(axis=-1))
