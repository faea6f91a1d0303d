"""Gives standing alerts on the forecast their latest chance, as they may be days old."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.domain.forecasts import DAY_LEADS
from hazegrid.messages.public import Alert
from hazegrid.storage.forecasts import CurrentForecast


class LatestChance(BaseModel):
    """Some fields of an alert on the forecast, as the latest forecast gives them."""

    time: datetime = Field(description="The forecast's origin.")
    chance: float
    peak_time: datetime = Field(description="The worst of that day's hours that are still to come.")
    disputed: bool


def latest_chances(alerts: Iterable[Alert], forecast: CurrentForecast) -> dict[str, LatestChance]:
    """Returns the chances by the alert's id. A place whose forecast is stale has none."""
    rows = [
        (each, forecast.issued.index_of(each.cell)) for each in alerts if each.kind == "forecast"
    ]
    found = [(alert, row) for alert, row in rows if row is not None]
    leads = forecast.leads[forecast.leads <= DAY_LEADS]
    if not (found and len(leads)):
        return {}
    own = forecast.only(np.array([row for _, row in found]))
    issued, evidence, times = own.issued, own.evidence, own.issued.times(leads)
    worst = issued.outcomes(leads).expanded()["pm25"].argmax(axis=0)
    thresholds = {alert.above for alert, _ in found}
    chances = {above: issued.forecasts.chance_of_peak_above(above) for above in thresholds}
    return {
        alert.id: LatestChance(
            time=issued.metadata.origin,
            chance=round(chances[alert.above].flat[row].item(), 2),
            peak_time=times[worst[row]],
            disputed=evidence["disputed"][row],
        )
        for row, (alert, _) in enumerate(found)
        if not evidence["stale"][row]
    }
