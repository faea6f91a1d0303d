"""A simulated city with one faulty station, and an operator's requests to it."""

import numpy as np

from hazegrid.domain.places import Place
from hazegrid.messages.grid import ListReadings, WithdrawReadings
from hazegrid.messages.learner import CellFeatures, decode_learner_input
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.runtime.host import Host
from hazegrid.storage.history import History
from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
from tests.support.pipeline import Pipeline

CITY = SimulatedCity(stations=8)
FAULTY = CITY.stations()[0]
NAME = FAULTY["station_id"]
CELLS = sorted({REGION.cells.at(FAULTY["lat"], FAULTY["lon"]), 100, 900})
WATCHED = REGION.model_copy(
    update={"alerts": (Place(name="School", lat=FAULTY["lat"], lon=FAULTY["lon"], above=900),)}
)
FIRST = REGION.hour_of(START)
NOW = FIRST + 76
BAD = range(FIRST + 18, FIRST + 40)  # of which the first ten are archived by now
WINTER = range(FIRST - 2000, FIRST - 1970)


def started(folder, first, stations=None):
    pipeline = Pipeline(folder, WATCHED, REGION.start_of(first), live=False, cells=CELLS)
    pipeline.hosts[Topic.INFERENCE] = Host(HistoryWriter, pipeline.store)
    pipeline.send(stations=stations or CITY.stations())
    return pipeline


def played(folder, hours, readings=CITY.readings, stations=None):
    pipeline = started(folder, hours.start, stations)
    for hour in hours:
        pipeline.send(readings=readings(hour), weather=CITY.weather(hour), traffic=traffic(hour))
        pipeline.tick(REGION.start_of(hour + 1))
    return pipeline


def traffic(hour):
    road = {"lat": FAULTY["lat"], "lon": FAULTY["lon"], "time": REGION.start_of(hour).isoformat()}
    return [road | {"status": ("green", "yellow", "red")[hour % 3]}]


def with_fault(hour):
    return [
        each | {"pm25": each["pm25"] + 25} if each["station_id"] == NAME and hour in BAD else each
        for each in CITY.readings(hour)
    ]


def of_the_faulty(readings, hours):
    return [each for hour in hours for each in readings(hour) if each["station_id"] == NAME]


def backfill(pipeline, hours, readings=CITY.readings):
    tables = {"readings": readings, "weather": CITY.weather, "traffic": traffic}
    records = {kind: [row for hour in hours for row in of(hour)] for kind, of in tables.items()}
    return pipeline.send(mode="backfill", stations=CITY.stations(), **records)


def withdraw(pipeline, hours, stations=(NAME,)):
    return pipeline.inquire(WithdrawReadings, stations=stations, start=hours.start, stop=hours.stop)


def listed(pipeline, hours, **more):
    period = {"stations": [NAME], "start": hours.start, "stop": hours.stop}
    return pipeline.inquire(ListReadings, **period | more).listing.readings


def stored(pipeline, hour):
    return History(pipeline.store, REGION.name).read(REGION.start_of(hour))


def features(pipeline, hours):
    """Of each hour's last revision."""
    told = map(decode_learner_input, (each.value for each in pipeline.log[Topic.LEARNER]))
    found = {each.hour: each.features for each in told if isinstance(each, CellFeatures)}
    return np.nan_to_num([found[hour] for hour in hours], nan=-1)
