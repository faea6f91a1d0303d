"""A region's track record, stations and fuser's network, as kept in the object store."""

from hazegrid.domain.sources import FuserReport
from hazegrid.domain.status import StationStatus, TrackRecord
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store
from hazegrid.storage import Format

STATIONS = Format("stations", list[StationStatus], {2: []})
TRACK_RECORD = Format("track record", TrackRecord)
FUSER_REPORT = Format("fuser report", FuserReport)


def find_track_record(store: Store, region: str) -> TrackRecord:
    stored = store.get(region_key(region, "record.json"))
    return TRACK_RECORD.load(stored) if stored else TrackRecord()


def save_track_record(store: Store, region: str, record: TrackRecord) -> None:
    store.put(region_key(region, "record.json"), TRACK_RECORD.dump(record))


def find_stations(store: Store, region: str) -> list[StationStatus]:
    return STATIONS.load(store.get(region_key(region, "stations.json")) or b"[]")


def save_stations(store: Store, region: str, stations: list[StationStatus]) -> None:
    store.put(region_key(region, "stations.json"), STATIONS.dump(stations))


def find_fuser_report(store: Store, region: str) -> FuserReport | None:
    stored = store.get(region_key(region, "fuser.json"))
    return FUSER_REPORT.load(stored) if stored else None


def save_fuser_report(store: Store, region: str, report: FuserReport) -> None:
    store.put(region_key(region, "fuser.json"), FUSER_REPORT.dump(report))
