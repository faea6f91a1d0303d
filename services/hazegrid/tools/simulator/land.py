"""A simulated city's land use: districts, each a cluster of points of interest of one kind."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.simulator.chance import chance

DISTRICTS = {"factory": 4, "office": 3, "restaurant": 4, "housing": 10, "park": 4}
POIS_A_DISTRICT = 16
DISTRICT_KM = 1.8
MARGIN_KM = 1.0  # so that whoever lives at a POI is still inside the box


class Land:
    def __init__(self, size_km: Array, seed: int) -> None:
        random = chance(seed, "land")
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
        return np.asarray(km.clip(MARGIN_KM, self.size_km - MARGIN_KM))
