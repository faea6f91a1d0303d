"""The status documents that services store for the API and for `ingest` to read.

For each region, these are its accuracy record, its stations, their recent hourly series, and the
fuser's report. A reply to an operator that is too large for a message also passes through here.
"""

from datetime import datetime, timedelta

from hazegrid.domain.series import DAYS_KEPT, SeriesDay
from hazegrid.domain.sources import FuserReport
from hazegrid.domain.status import StationStatus, TrackRecord
from hazegrid.formats import Document, Format
from hazegrid.formats.envelope import decoding
from hazegrid.messages.progress import OperatorReply
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

STATIONS = Format("stations", list[StationStatus], {2: []})
SERIES_DAY = Format("series", SeriesDay)
UNCLAIMED_REPLY_AGE = timedelta(hours=1)  # far longer than anyone waits for a reply


def _forget_interpolation_errors(record: Document) -> None:
    """Upgrades an accuracy record from release 0.1.0 by clearing its `interpolation_error` values.

    That release stored the prior's error in the field, which is meant for plain kriging's error.
    """
    for held_out in filter(None, (record["week"], *record["days"].values())):
        held_out["interpolation_error"] = None


TRACK_RECORD = Format("track record", TrackRecord, {2: [_forget_interpolation_errors]})
FUSER_REPORT = Format("fuser report", FuserReport, {2: []})


def find_track_record(store: Store, region: str) -> TrackRecord:
    return find(store, region_key(region, "record.json"), TRACK_RECORD.load) or TrackRecord()


def save_track_record(store: Store, region: str, record: TrackRecord) -> None:
    store.put(region_key(region, "record.json"), TRACK_RECORD.dump(record))


def stations_key(region: str) -> str:
    return region_key(region, "stations.json")


def find_stations(store: Store, region: str) -> list[StationStatus]:
    return find(store, stations_key(region), STATIONS.load) or []


def newest_reading(store: Store, region: str) -> datetime | None:
    """Returns the time of the region's newest station reading, or None if it has had none."""
    return max((each.time for each in find_stations(store, region) if each.time), default=None)


def save_stations(store: Store, region: str, stations: list[StationStatus]) -> None:
    store.put(stations_key(region), STATIONS.dump(stations))


def save_series_day(store: Store, region: str, series: SeriesDay) -> None:
    store.put(series_key(region, series.day), SERIES_DAY.seal(series))


def drop_series_day(store: Store, region: str, day: int) -> None:
    store.delete(series_key(region, day))


def series_key(region: str, day: int) -> str:
    """Returns the store key for one day of the stations' hourly series.

    A region has `DAYS_KEPT` such keys, which are used in rotation. Saving a new day therefore
    overwrites the oldest, and old days need no separate clean-up.
    """
    return region_key(region, "series", str(day % DAYS_KEPT))


def find_fuser_report(store: Store, region: str) -> FuserReport | None:
    return find(store, region_key(region, "fuser.json"), FUSER_REPORT.load)


def save_fuser_report(store: Store, region: str, report: FuserReport) -> None:
    store.put(region_key(region, "fuser.json"), FUSER_REPORT.dump(report))


def save_large_reply(store: Store, reply: OperatorReply) -> None:
    """Stores a reply for `take_large_reply`, and deletes old ones that were never taken."""
    store.put(key := region_key(reply.region, "replies", reply.request), reply.encode())
    expired = store.written_at(key) - UNCLAIMED_REPLY_AGE
    store.delete_older(region_key(reply.region, "replies"), expired)


def take_large_reply(store: Store, region: str, request: str) -> OperatorReply | None:
    """Returns the stored reply to the request with this id, and deletes it from the store."""
    reply = find(store, key := region_key(region, "replies", request), _decode_reply)
    store.delete(key)
    return reply


def _decode_reply(stored: bytes) -> OperatorReply:
    with decoding("reply"):
        return OperatorReply.model_validate_json(stored)
