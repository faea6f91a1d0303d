"""Made-up networks of stations, played straight into the grid's state."""

import numpy as np

from hazegrid.domain.records import Reading, Station, Weather
from hazegrid.domain.status import FLAGS
from hazegrid.geostat.evidence import UsedStations
from hazegrid.geostat.prior.fit import ERROR_COLUMNS, LeaveOneOutErrors, PriorFit, PriorParameters
from hazegrid.geostat.prior.terms import TERMS
from hazegrid.messages.grid import Tick, ValidReading
from hazegrid.pipeline.grid.prior_fits import prior_builder
from hazegrid.pipeline.grid.quality.control import evidence_for
from hazegrid.pipeline.grid.state import GridState
from tests.support.cities import at, town

WIDE = town(bbox=(116, 39.5, 116.75, 40.1))  # a little over 60 km each way


def random_stations(random, count):
    pollutants = random.uniform(1, 300, (count, 6))
    return UsedStations(
        numbers=np.arange(count),
        km=random.uniform(0, 60, (count, 2)),
        cells=np.arange(count),
        reference=random.random(count) < 0.8,
        trusted=np.ones(count, bool),
        pollutants=pollutants,
        pm25=pollutants[:, 0],
        previous=pollutants[:, 0] * random.lognormal(0, 0.2, count),
        age=np.zeros(count),
        calibrated=np.ones(count, bool),
        weight=np.ones(count),
        support=np.zeros(count),
        reliability=np.ones(count),
        fog=np.zeros((count, 2)),
        group=np.full(count, -1),
        held_out=np.zeros((count, 0, 2)),
    )


def random_parameters(random, count):
    """Returns prior parameters that were fitted without any errors of the first station."""
    errors = random.normal(0, 0.5, (48, count, ERROR_COLUMNS)) ** 2
    errors[:, 0] = np.nan
    fit = PriorFit.fit(LeaveOneOutErrors.unpack(errors))
    fit.weights = random.normal(0, 0.1, len(TERMS))
    recent = LeaveOneOutErrors.unpack(errors)
    return PriorParameters(fit, recent.roughness, recent)


def city_air(hours, seed=0):
    """A column that swells and clears, between about 10 and 150 µg/m³."""
    phase = np.arange(hours)[:, None] + 7 * seed
    return 40 * np.exp(np.sin(phase / 7) + 0.3 * np.sin(phase / 2.3))


class Network:
    def __init__(self, km, low_cost=()):
        self.km, self.hours = np.array(km, float), 0
        self.state = GridState(
            tick=Tick(region="town", id="", time=at(0), settings=WIDE, live=False)
        )
        for number, place in enumerate(self.km):
            kind = "low-cost" if number in low_cost else "reference"
            station = Station(station_id=str(number), kind=kind, **degrees(place))
            self.state.record_logger(None)(station)

    def play(self, pm25, pm10=None, **weather):
        """From [hour, station] tables, and weather by hour. Returns the flags as such a table."""
        flags = np.full(np.shape(pm25), "", object)
        for row, values in enumerate(pm25):
            state, time = self.state, at(self.hours)
            for number in np.flatnonzero(np.isfinite(values)):
                coarse = None if pm10 is None else pm10[row, number]
                reading = Reading(
                    station_id=str(number), time=time, pm25=values[number], pm10=coarse
                )
                state.record_logger(None)(ValidReading.of(reading))
            if weather:
                values_now = {name: column[row] for name, column in weather.items()}
                state.record_logger(None)(Weather(time=time, **degrees([30, 30]), **values_now))
            self.hour, self.hours = WIDE.hour_of(time), self.hours + 1
            state.readings.average(self.hour)
            state.tick.time = at(self.hours)
            self.evidence = evidence_for(state, self.hour)
            state.forget_old()
            means = state.readings.means[self.hour]
            flags[row, means.stations] = [("", *FLAGS)[flag] for flag in means.flags]
        return flags

    @property
    def prior(self):
        """Of the last hour played."""
        evidence = self.evidence
        return prior_builder(self.state, self.hour, evidence.weather.wind).build(evidence.stations)


def degrees(km):
    lon, lat = np.divide(km, WIDE.cells.km_per_degree) + WIDE.bbox[:2]
    return {"lat": lat, "lon": lon}
