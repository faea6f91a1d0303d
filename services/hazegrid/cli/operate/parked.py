"""`hazegrid parked`."""

import json
from contextlib import closing
from functools import partial
from pathlib import Path

from hazegrid.cli import wiring
from hazegrid.cli.operate.data import folder_of, store_of
from hazegrid.domain.errors import UserError
from hazegrid.messages.base import Parked
from hazegrid.runtime import parking
from hazegrid.runtime.console import say
from hazegrid.runtime.embedded.queue import QUEUE_FILE, Queue
from hazegrid.runtime.settings import Settings
from hazegrid.storage.store import Store


def list_parked(settings: Settings, data: Path | None) -> None:
    for parked in parking.all_parked(store_of(settings, data)):
        fields = parked.model_dump(mode="json", exclude={"version", "type"})
        print(json.dumps(fields | {"stored_at": parked.stored_at}))


def resend(settings: Settings, data: Path | None, ids: list[str] | None) -> None:
    store = store_of(settings, data)
    chosen = _chosen(store, ids)
    if folder := folder_of(settings, data):
        # A running server finds them within a second.
        with closing(Queue(folder / QUEUE_FILE)) as queue:
            parking.send_again(partial(queue.append, durable=True), store, chosen)
    else:
        with wiring.on_kafka(settings) as (bus, _):
            parking.send_again(bus.publish, store, chosen)
    say(f"Sent {len(chosen):,} again.")


def drop(settings: Settings, data: Path | None, ids: list[str] | None) -> None:
    store = store_of(settings, data)
    chosen = _chosen(store, ids)
    for parked in chosen:
        parking.drop(store, parked)
    say(f"Dropped {len(chosen):,}.")


def _chosen(store: Store, ids: list[str] | None) -> list[Parked]:
    found = parking.all_parked(store)
    if unknown := set(ids or ()) - {parked.id for parked in found}:
        raise UserError(f"nothing is parked as {', '.join(sorted(unknown))}")
    return [parked for parked in found if not ids or parked.id in ids]
