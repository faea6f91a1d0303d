"""The records of a region's fixed cameras, which `crowd` stores for the API and for operators."""

from hazegrid.domain.cameras import CameraRecord
from hazegrid.formats import Format
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

CAMERA_RECORDS = Format("camera records", list[CameraRecord])


def find_cameras(store: Store, region: str) -> list[CameraRecord]:
    return find(store, region_key(region, "cameras.json"), CAMERA_RECORDS.load) or []


def save_cameras(store: Store, region: str, records: list[CameraRecord]) -> None:
    store.put(region_key(region, "cameras.json"), CAMERA_RECORDS.dump(records))
