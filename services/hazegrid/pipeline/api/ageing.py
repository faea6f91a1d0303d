"""Ages a stored map to the present, so that the last map of a stopped pipeline goes stale."""

from typing import NamedTuple

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region


class Ageing(NamedTuple):
    """How far a map lags the present. The default leaves a map as it is."""

    hours_behind: int = 0
    is_stopped: bool = False  # the region has unprocessed readings, which might change the map

    def apply(self, columns: dict[str, Array], region: Region) -> None:
        """Replaces the columns `evidence_age_hours` and `stale`."""
        if any(self):
            age = (columns["evidence_age_hours"] + self.hours_behind).round(1)
            stale = (age > region.stale_after_hours) | self.is_stopped
            columns.update(evidence_age_hours=age, stale=stale)


UNAGED = Ageing()
