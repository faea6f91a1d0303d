"""Models a simulated city's land use, as districts that each hold one kind of point of interest."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.simulator.randomness import rng_for

DISTRICTS = {"factory": 4, "office": 3, "restaurant": 4, "housing": 10, "park": 4}
POIS_A_DISTRICT = 16
DISTRICT_KM = 1.8
MARGIN_KM = 1.0  # keeps people who live near a point of interest inside the box


class LandUse:
    """The districts' centres and their points of interest, by kind, as [point, 2] in km."""

    def __init__(self, size_km: Array, seed: int) -> None:
        random = rng_for(seed, "land")
        self.size_km = size_km
        self.districts = {
            kind: random.uniform(0.15, 0.85, (count, 2)) * size_km
            for kind, count in DISTRICTS.items()
        }
        self.pois = {
            kind: self.inside(random.normal(centres.repeat(POIS_A_DISTRICT, axis=0), DISTRICT_KM))
            for kind, centres in self.districts.items()
        }

    def inside(self, km: Array) -> Array:
        """Moves positions that are near or beyond the edge of the city's box to within it."""
        return np.asarray(km.clip(MARGIN_KM, self.size_km - MARGIN_KM))
