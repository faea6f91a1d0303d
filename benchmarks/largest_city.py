"""A made-up city at every limit of size: 250,000 cells, 22,000 stations, and a year of history."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.places import MAX_PLACES
from hazegrid.domain.records import MAX_STATIONS, RESERVED_FOR_REFERENCES
from hazegrid.domain.region import BIN_HOURS, HOUR, MAX_CELLS
from hazegrid.domain.series import DAYS_KEPT, SeriesDay
from hazegrid.messages.photos import HeldOutRecord, PhotoModelReport
from hazegrid.messages.public import Alert, Event, ForecastMetadata
from hazegrid.pipeline.api.costs import MAX_ALERTS_A_MONTH
from hazegrid.pipeline.crowd.grouping import MIN_DEVICES
from hazegrid.pipeline.crowd.reports import MAX_IN_A_BIN
from hazegrid.storage.alerts import AlertLog, StandingAlerts
from hazegrid.storage.events import EVENTS
from hazegrid.storage.forecasts import IssuedForecast, save_forecast
from hazegrid.storage.history import HourMap, HourStack
from hazegrid.storage.history.files import DayPart, encode_file
from hazegrid.storage.history.history import LOOSE_BLOCK_CELLS, PACKED_BLOCK_CELLS, PACKING_DELAY
from hazegrid.storage.photos import save_photo_report
from hazegrid.storage.regions import region_key
from hazegrid.storage.status import save_series_day
from tests.api.maps import hour_map
from tests.forecast.worlds import forecasts_of
from tests.support.cities import town, write_city

REGION = town("largest", timezone="UTC", bbox=(10, 0, 14.49, 4.52))
assert REGION.cells.count == MAX_CELLS
NOW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
DAY = timedelta(days=1)
NOISY_DAYS = 27  # as many as one export may read. Earlier maps are flat, to spare the disk
HOURS_ALIKE = 6  # a noisy day then takes about as many bytes as a real one
KINDS = ["low-cost"] * MAX_STATIONS + ["reference"] * RESERVED_FOR_REFERENCES
PLACES = np.random.default_rng(0).uniform((0.1, 10.1), (4.4, 14.4), (len(KINDS), 2)).round(4)
STATIONS = [
    {"station_id": f"{number:0128}", "name": "n" * 200, "kind": kind, "lat": lat, "lon": lon}
    for number, (kind, (lat, lon)) in enumerate(zip(KINDS, PLACES.tolist(), strict=True))
]


def readings(time):
    values = (40 + 5 * each["lat"] + number % 7 for number, each in enumerate(STATIONS))
    return [
        {"station_id": each["station_id"], "time": time.isoformat(), "pm25": round(value, 1)}
        for each, value in zip(STATIONS, values, strict=True)
    ]


def write_folder(folder):
    write_city(folder, REGION, STATIONS, readings(NOW - HOUR))
    with (folder / "city.toml").open("a") as file:
        for number, each in enumerate(STATIONS[:MAX_PLACES]):
            place = f'name = "{number}"\nlat = {each["lat"]}\nlon = {each["lon"]}\nabove = 500'
            file.write(f"[[alerts]]\n{place}\n")
    return folder


def store_history(store):
    """Straight into its files, as to archive a year of such maps would take an hour."""
    noisy = hour_map(REGION, 0)
    flat = HourMap(
        noisy.metadata, {n: v[:1].repeat(MAX_CELLS, 0) for n, v in noisy.columns.items()}
    )
    flat.columns["cells"] = noisy.columns["cells"]
    flat, noisy = HourStack.of(flat), HourStack.of(noisy)

    def a_day_of(hour):
        """Its cells are shifted every few hours, or it would compress as no real day does."""
        firsts = range(0, MAX_CELLS, LOOSE_BLOCK_CELLS)
        stripes = (slice(first, first + LOOSE_BLOCK_CELLS) for first in firsts)
        days = (
            HourStack(
                hour.labels * 24, hour.cells[each], np.hstack([*shifted(hour.numbers[..., each])])
            )
            for each in stripes
        )
        return DayPart.of(days, PACKED_BLOCK_CELLS)

    def shifted(numbers):
        return (np.roll(numbers, PACKED_BLOCK_CELLS * (n // HOURS_ALIKE), 2) for n in range(24))

    def starting(time, part):
        labels = [
            label._replace(second=int((time + number * HOUR).timestamp()))
            for number, label in enumerate(part.entry.labels)
        ]
        return replace(part, entry=part.entry.model_copy(update={"labels": labels}))

    unsettled, weeks = (NOW - PACKING_DELAY).replace(hour=0), {}
    flat_day, noisy_day = a_day_of(flat), a_day_of(noisy)
    for age in range(366, 0, -1):
        day = unsettled - age * DAY
        part = starting(day, noisy_day if age <= NOISY_DAYS else flat_day)
        weeks.setdefault((day - day.weekday() * DAY).date(), []).append(part)
    for monday, parts in weeks.items():
        store.put(region_key(REGION.name, "history", "weeks", str(monday)), encode_file(parts))
    loose = DayPart.of([noisy], LOOSE_BLOCK_CELLS)
    for age in range(2, (NOW - unsettled) // HOUR + 1):
        key = region_key(REGION.name, "history", "hours", f"{NOW - age * HOUR:%FT%H%MZ}.1")
        store.put(key, encode_file([starting(NOW - age * HOUR, loose)]))


def store_events_and_alerts(store):
    """The first days of a month with the most events, and two months of ceaseless alerts."""
    where = {"region": REGION.name, "cell": 0, "lat": 1.0, "lon": 11.0, "simulated": False}
    first = REGION.time_bin(REGION.hour_of(NOW - 30 * DAY)).start
    for start in map(REGION.start_of, range(first, first + 48, BIN_HOURS)):
        crowd = {"reported": "smoke", "devices": MIN_DEVICES, "confidence": 1}
        event = Event(id="", start=start, end=start + BIN_HOURS * HOUR, **where, **crowd)
        numbers = range(MAX_IN_A_BIN // MIN_DEVICES)
        events = [event.model_copy(update={"id": f"{number:016}"}) for number in numbers]
        store.put(region_key(REGION.name, "events", f"{start:%F/%H%M}.json"), EVENTS.dump(events))
    air = {"place": "p" * 100, "above": 500, "pm25": 600, "low": 500, "high": 700, "live": True}
    alert = Alert(id="", state="raised", time=NOW, **where, **air)
    ages = range(2 * MAX_ALERTS_A_MONTH, 0, -1)
    alerts = [
        alert.model_copy(update={"id": f"{time:%Y%m%dT%H%MZ}-000001-{place:016}", "time": time})
        for time in (NOW - age * 3 * HOUR for age in ages)
        for place in range(MAX_PLACES)
    ]
    (log := AlertLog(store, REGION.name)).add(alerts)
    log.save_standing(StandingAlerts(through=alerts[-1].id, alerts=alerts[-MAX_PLACES:]))


def store_series(store):
    """The earlier days of the stations' series. `grid` has only an hour, and so stores none."""
    ids, random = [each["station_id"] for each in STATIONS], np.random.default_rng(0)
    today = REGION.hour_of(NOW - HOUR) // 24
    for day in range(today + 1 - DAYS_KEPT, today):
        pm25 = random.uniform(5, 99, (len(ids), 24)).astype(np.float32)
        arrays = {"pm25": pm25, "corrected": pm25, "flags": np.zeros(pm25.shape, np.uint8)}
        save_series_day(store, REGION.name, SeriesDay(day=day, stations=ids, **arrays))


def store_forecast(store):
    """No two cells are alike. `forecast` has too few hours to issue one of its own."""
    departure, lasting = np.random.default_rng(0).normal(0, 0.5, (2, MAX_CELLS))
    flags = {"with_weather": True, "validated": True, "simulated": False}
    forecast = IssuedForecast(
        metadata=ForecastMetadata(origin=NOW - HOUR, revision=1, scale=REGION.scale, **flags),
        cells=np.arange(MAX_CELLS, dtype=np.int32),
        age=np.zeros(MAX_CELLS, np.float16),
        disputed=np.zeros(MAX_CELLS, bool),
        forecasts=forecasts_of(to_log(60), 0.3, MAX_CELLS, departure=departure, lasting=lasting),
    )
    save_forecast(store, REGION.name, forecast, keep=False)


def store_photo_model(store):
    """With one, `/v1/wanted` weighs every cell."""
    record = HeldOutRecord(photos=500, days=30, correlation=0.8, error_factor=1.5)
    save_photo_report(store, REGION.name, PhotoModelReport(ready=True, first_view=record))
