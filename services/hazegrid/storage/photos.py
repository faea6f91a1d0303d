"""What the store holds about photos, and for how long."""

from datetime import datetime, timedelta

from hazegrid.formats import Format
from hazegrid.messages.photos import INBOX, PhotoModelReport, Verdict
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

EXAMINED = "photos/examined"
VERDICTS = "photos/verdicts"
FOLDERS = (INBOX, EXAMINED, VERDICTS)
PHOTO_REPORT = Format("photo report", PhotoModelReport)
KEPT = timedelta(days=3)  # longer than a photo can be late, or wait on the ingest topic


def find_verdict(store: Store, photo: str) -> Verdict | None:
    stored = store.get(f"{VERDICTS}/{photo}")
    return Verdict.model_validate_json(stored, extra="forbid") if stored else None


def save_verdict(store: Store, verdict: Verdict) -> None:
    store.put(f"{VERDICTS}/{verdict.photo}", verdict.encode())


def is_waiting(store: Store, photo: str) -> bool:
    # In this order: `features` writes the second before it deletes the first.
    return any(store.size(f"{folder}/{photo}") is not None for folder in (INBOX, EXAMINED))


def forget_photos(store: Store, before: datetime) -> None:
    """Verdicts, features awaiting a redelivery, and bytes whose message never came."""
    for folder in FOLDERS:
        store.delete_older(folder, before)


def erase_photos(store: Store, prefix: str) -> None:
    """By a device's code, or by one photo's key."""
    for folder in FOLDERS:
        store.delete_named(folder, prefix)


def find_photo_report(store: Store, region: str) -> PhotoModelReport:
    key = region_key(region, "photo-model.json")
    return find(store, key, PHOTO_REPORT.load) or PhotoModelReport()


def save_photo_report(store: Store, region: str, report: PhotoModelReport) -> None:
    store.put(region_key(region, "photo-model.json"), PHOTO_REPORT.dump(report))
