"""The forecast service's state and message handlers. The package's docstring lists the steps."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from hazegrid import metrics
from hazegrid.domain.forecasts import ForecastRecord
from hazegrid.forecasting.places import PlaceForecasts
from hazegrid.formats import Format
from hazegrid.messages.forecast import (
    ForecastDue,
    ForecastInput,
    HeldOutReadings,
    MapLevels,
    StationTroubles,
    decode_forecast_input,
)
from hazegrid.messages.public import Alert, AlertKind, ForecastMetadata, Message
from hazegrid.pipeline.forecast.alerts import ChanceWatcher
from hazegrid.pipeline.forecast.departures import CellDepartures
from hazegrid.pipeline.forecast.publishing import public_messages
from hazegrid.pipeline.forecast.station_alerts import StationWatcher
from hazegrid.pipeline.forecast.verification import Verification
from hazegrid.runtime.service import GaugeValue, StatefulService
from hazegrid.storage.alerts import Recorder
from hazegrid.storage.forecasts import (
    IssuedForecast,
    forecast_key,
    save_forecast,
    save_forecast_record,
)
from hazegrid.storage.regions import find_region, replay_key
from hazegrid.storage.store import Store


class ForecastState(BaseModel):
    """Everything that `forecast` remembers of one region."""

    last: ForecastDue | None = None  # the request for the latest forecast
    departures: CellDepartures = CellDepartures()
    verification: Verification = Verification()
    watch: ChanceWatcher = ChanceWatcher()
    stations: StationWatcher = StationWatcher()


STATE = Format("forecast state", ForecastState)


class Forecaster(StatefulService[ForecastInput]):
    """Issues one region's forecasts, and checks them against the readings that follow."""

    name = "forecast"

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.state = ForecastState()
        self._reported: ForecastRecord | None = None
        self._recorders: dict[AlertKind, Recorder] = {}

    def decode(self, raw: bytes) -> ForecastInput:
        return decode_forecast_input(raw)

    def save(self) -> bytes:
        return STATE.dump(self.state)

    def load(self, saved: bytes) -> None:
        self.state = STATE.load(saved)

    def clean_up(self) -> None:
        for kind, recorder in self._recorders.items():
            recorder.clean_up(self.state.stations if kind == "station" else self.state.watch)

    def report(self) -> Iterator[GaugeValue]:
        """Stores the forecasts' track record if it has changed, and yields its gauges."""
        if not (last := self.state.last):
            return
        region = last.settings
        if (record := self.state.verification.record(region)) != self._reported:
            save_forecast_record(self.store, region.name, record)
            self._reported = record
        yield metrics.FORECAST_ORIGIN, (), region.start_of(last.hour).timestamp()
        for each in record.leads:
            leads = f"{each.first_lead}-{each.last_lead}"
            yield metrics.FORECAST_ERROR, (leads, "forecast"), each.error
            yield metrics.FORECAST_ERROR, (leads, "persistence"), each.persistence_error
            yield metrics.FORECAST_INSIDE, (leads,), each.inside

    def handle(self, message: ForecastInput) -> Iterator[Message]:
        match message:
            case MapLevels():
                self.state.departures.add(message)
            case HeldOutReadings():
                self.state.verification.add_readings(message)
            case StationTroubles():
                yield from self._on_troubles(message)
            case ForecastDue() if self._is_new(message):
                yield from self._on_due(message)

    def issue(self, due: ForecastDue) -> IssuedForecast | None:
        """Scores the earlier forecasts that are due, and returns a new one for every cell.

        There is none without readings, or if the newest map has not come since the checkpoint was
        removed.
        """
        state, region, origin, start = self.state, due.settings, due.hour, int(due.live)
        state.last, departures, verification = due, state.departures, state.verification
        verification.verify(region, origin)
        if not (regional := due.regional) or departures.hour != origin + start:
            return None
        errors = verification.calibration.quantiles(regional.age).astype(np.float16)
        verification.add_forecast(origin, regional, errors)
        places = departures.places(origin, rows := departures.mapped(), regional.levels[start])
        return IssuedForecast(
            metadata=ForecastMetadata(
                origin=region.start_of(origin),
                revision=due.revision,
                with_weather=regional.with_weather,
                validated=departures.validated and verification.validated,
                simulated=region.simulated,
                scale=region.scale,
            ),
            cells=departures.cells[rows],
            age=departures.newest["age"][rows] + (1 - start),
            disputed=departures.newest["disputed"][rows],
            forecasts=PlaceForecasts(regional=regional, errors=errors, places=places, start=start),
            clock_set_at=due.clock_set_at,
        )

    def _is_new(self, due: ForecastDue) -> bool:
        """Returns false for a repeat. Origins go back only if the region's clock was corrected."""
        last = self.state.last
        if not last or due.clock_set_at != last.clock_set_at:
            return True
        return (due.hour, due.revision) > (last.hour, last.revision)

    def _on_due(self, due: ForecastDue) -> Iterator[Message]:
        if not (forecast := self.issue(due)):
            self.store.delete(forecast_key(due.region))
            yield from self._chance_alerts(due, None)
            return
        save_forecast(self.store, due.region, forecast, keep=due.few_cells)
        yield from self._chance_alerts(due, forecast)
        # A warm-up's forecasts are for hours that have already passed.
        if due.live or self.store.get(replay_key(due.region)):
            yield from public_messages(due.settings, forecast)

    def _chance_alerts(self, due: ForecastDue, forecast: IssuedForecast | None) -> list[Alert]:
        if not (region := find_region(self.store, due.region)):
            return []
        (watch := self.state.watch).begin_check(region.start_of(due.hour))
        recorder = self._recorder(region.name, "forecast")
        return recorder.record(watch, lambda: watch.check(region, forecast, due.live))

    def _on_troubles(self, part: StationTroubles) -> list[Alert]:
        watch, own = self.state.stations, {each.station_id: each for each in part.stations}
        watch.troubles = watch.troubles | own if part.part else own
        if not (part.last_part and (region := find_region(self.store, part.region))):
            return []
        watch.begin_check(part.time)
        recorder = self._recorder(region.name, "station")
        alerts, watch.troubles = recorder.record(watch, lambda: watch.check(region, part.live)), {}
        return alerts

    def _recorder(self, region: str, kind: AlertKind) -> Recorder:
        if kind not in self._recorders:
            self._recorders[kind] = Recorder(self.store, region, kind)
        return self._recorders[kind]
