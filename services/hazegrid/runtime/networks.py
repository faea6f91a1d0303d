"""The fuser's current network, as kept in the object store."""

from hazegrid.domain.sources import FuserReport
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store


def find_fuser_report(store: Store, region: str) -> FuserReport | None:
    stored = store.get(region_key(region, "fuser.json"))
    return FuserReport.model_validate_json(stored) if stored else None


def save_fuser_report(store: Store, region: str, report: FuserReport) -> None:
    store.put(region_key(region, "fuser.json"), report.model_dump_json().encode())
