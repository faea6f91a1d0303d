"""Chance that does not depend on the order in which it is asked for."""

import hashlib

import numpy as np


def seed_of(*keys: int | str) -> int:
    return int.from_bytes(hashlib.sha256("/".join(map(str, keys)).encode()).digest()[:8])


def chance(*keys: int | str) -> np.random.Generator:
    """The same keys give the same draws, whatever else has been drawn."""
    return np.random.default_rng(seed_of(*keys))
