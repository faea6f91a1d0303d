"""Raises and clears alerts on a watched place's chance of passing its threshold in the next day."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hazegrid.domain.forecasts import DAY_LEADS
from hazegrid.domain.region import STALE_AFTER_HOURS, Region
from hazegrid.domain.watches import Watch, watches_of
from hazegrid.forecasting.places import LEADS
from hazegrid.messages.public import Alert
from hazegrid.storage.alerts import Watcher
from hazegrid.storage.forecasts import IssuedForecast

CLEAR_SHARE = 0.5  # an alert clears once the chance is below this share of the place's `chance`


class ChanceWatcher(Watcher):
    """The state of one region's alerts on forecasts.

    A stale forecast neither raises nor clears an alert, and a disputed one clears none.
    """

    def check(self, region: Region, forecast: IssuedForecast | None, live: bool) -> Iterator[Alert]:
        """Yields the alerts that a forecast or new settings raise or end. Consume them all."""
        watches = {each.code: each for each in watches_of(region) if each.place.chance}
        for code in self.raised.keys() | watches.keys():
            watch, standing, alert = watches.get(code), self.raised.get(code), None
            has_changed = bool(standing and (not watch or standing.site != watch.site))
            if watch and forecast and (index := forecast.index_of(watch.cell)) is not None:
                own = forecast.only(np.array([index]))
                alert = self._check_place(region, watch, own, live, has_changed)
            if alert:
                yield alert
            elif has_changed:
                yield self.end_alert(code, {"withdrawn": "removed"})

    def _check_place(
        self, region: Region, watch: Watch, forecast: IssuedForecast, live: bool, has_moved: bool
    ) -> Alert | None:
        """Returns the alert, if any, that the forecast for a place's own cell calls for."""
        code, place = watch.code, watch.place
        assert place.chance
        chance = round(forecast.forecasts.chance_of_peak_above(place.above).item(), 2)
        age, stale, disputed = (each.item() for each in forecast.evidence(region).values())
        raises = chance >= place.chance and (has_moved or self.is_news(code, live))
        is_calm = chance < CLEAR_SHARE * place.chance and age <= STALE_AFTER_HOURS and not disputed
        clears = is_calm and code in self.raised and not has_moved
        if stale or not (raises or clears):
            return None
        day = forecast.outcomes(LEADS[:DAY_LEADS]).expanded()
        worst = int(day["pm25"].argmax())
        fields: dict[str, Any] = {
            **{name: day[name][worst, 0] for name in ("pm25", "low", "high")},
            **place.model_dump(include={"above", "lat", "lon"}),
            "region": region.name,
            "place": place.name,
            "cell": watch.cell,
            "time": forecast.metadata.origin,
            "chance": chance,
            "peak_time": forecast.times()[worst],
            "evidence_age_hours": age,
            "disputed": disputed,
            "simulated": region.simulated,
        }
        if clears:
            return self.end_alert(code, fields)
        return self.raise_alert(code, fields, live, site=watch.site)
