"""Keeps `imports.json`, the list of the files that have been imported into a city folder."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from hazegrid.cityfiles.importing.staging import StagedFiles
from hazegrid.cityfiles.sources.declared import SourceOptions
from hazegrid.cityfiles.sources.kinds import READINGS, STATIONS
from hazegrid.cityfiles.sources.reader import TableReader
from hazegrid.cityfiles.tables.row_sources import file_name
from hazegrid.domain.errors import UserError, explain

IMPORT_LOG = "imports.json"


class ImportedFile(BaseModel):
    """One imported file: its name, the hash of its content, and the options it was read with."""

    file: str
    sha256: str
    timezone: str = ""
    declared: SourceOptions = SourceOptions()

    def conflicting_options(self, earlier: "ImportedFile", source: TableReader) -> list[str]:
        """Returns the options that differ from an earlier import and would change the rows' keys.

        A row's key is its time, station or position. If such an option has changed, the new rows
        would be added beside the earlier ones instead of replacing them.
        """
        names = ["coordinates"] * ("lat" in source.header.headings and source.kind is not STATIONS)
        names += ["hour_ending", "utc_offset", "dates"] * ("time" in source.kind.columns)
        names += ["station", "pollutant"] * (source.kind is READINGS)
        now, then = (
            {name: getattr(each.declared, name) or None for name in names}
            | {"timezone": each.timezone * ("time" in source.kind.columns)}
            for each in (self, earlier)
        )
        return [f"--{name.replace('_', '-')}" for name in now if now[name] != then[name]]


LIST = TypeAdapter(list[ImportedFile])


class ImportLog:
    """The files that a folder has imported, looked up by the hash of their content."""

    def __init__(self, folder: Path) -> None:
        path = folder / IMPORT_LOG
        try:
            entries = LIST.validate_json(path.read_bytes()) if path.exists() else []
        except ValidationError as error:
            raise UserError(f"{path}: {explain(error, quote=False)}") from None
        self._by_content = {each.sha256: each for each in entries}

    def entries_for(
        self, path: Path, declared: SourceOptions, timezone: str
    ) -> tuple[ImportedFile, ImportedFile | None]:
        """Returns a new log entry for a file, and any earlier entry for the same content."""
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        earlier = self._by_content.get(digest)
        name = earlier.file if earlier else file_name(path)
        entry = ImportedFile(file=name, sha256=digest, timezone=timezone, declared=declared)
        return entry, earlier

    def add(self, entry: ImportedFile) -> None:
        self._by_content[entry.sha256] = entry

    def save(self, staged: StagedFiles) -> None:
        content = LIST.dump_json([*self._by_content.values()], indent=1, exclude_defaults=True)
        staged.path_for(IMPORT_LOG).write_bytes(content)
