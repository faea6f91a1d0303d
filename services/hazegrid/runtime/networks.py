"""The fuser's current network, and the one that an expert has it start from."""

from pydantic import TypeAdapter

from hazegrid.domain.sources import FuserReport, Node
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store

NODES = TypeAdapter(list[Node])


def find_fuser_report(store: Store, region: str) -> FuserReport | None:
    stored = store.get(region_key(region, "fuser.json"))
    return FuserReport.model_validate_json(stored) if stored else None


def save_fuser_report(store: Store, region: str, report: FuserReport) -> None:
    store.put(region_key(region, "fuser.json"), report.model_dump_json().encode())


def find_experts_network(store: Store, region: str) -> list[Node]:
    return NODES.validate_json(store.get(region_key(region, "fuser-start.json")) or b"[]")


def save_experts_network(store: Store, region: str, nodes: list[Node]) -> None:
    store.put(region_key(region, "fuser-start.json"), NODES.dump_json(nodes))
