"""Finds the data of the server that a command acts on."""

from pathlib import Path

from hazegrid.cli.options import USUAL_DATA
from hazegrid.domain.errors import UserError
from hazegrid.runtime.embedded.queue import QUEUE_FILE
from hazegrid.runtime.settings import Settings
from hazegrid.storage.store import FolderStore, Store, open_store


def folder_of(settings: Settings, data: Path | None) -> Path | None:
    """That of `hazegrid serve`; or None, for services on Kafka."""
    return data or (None if settings.store else USUAL_DATA)


def store_of(settings: Settings, data: Path | None) -> Store:
    if not (folder := folder_of(settings, data)):
        return open_store(settings.store)
    if not (folder / QUEUE_FILE).exists():
        raise UserError(
            f"{folder} is not a server's data folder; give --data, or set HAZEGRID_STORE"
        )
    return FolderStore(folder)
