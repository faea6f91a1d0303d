"""A folder's list of the files that it has imported."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from hazegrid.cityfiles.importing.drafts import Drafts
from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.sources.kinds import READINGS, STATIONS
from hazegrid.cityfiles.sources.source import Source
from hazegrid.cityfiles.tables.pages import name_of
from hazegrid.domain.errors import UserError, explain

RECEIPTS = "imports.json"


class Receipt(BaseModel):
    file: str
    sha256: str
    timezone: str = ""
    declared: Declared = Declared()

    def moves(self, earlier: "Receipt", source: Source) -> list[str]:
        """What differs in a way that puts the source's rows beside the earlier ones."""
        names = ["coordinates"] * ("lat" in source.header.headings and source.kind is not STATIONS)
        names += ["hour_ending", "utc_offset", "dates"] * ("time" in source.kind.columns)
        names += ["station", "pollutant"] * (source.kind is READINGS)
        now, then = (
            {name: getattr(each.declared, name) or None for name in names}
            | {"timezone": each.timezone * ("time" in source.kind.columns)}
            for each in (self, earlier)
        )
        return [f"--{name.replace('_', '-')}" for name in now if now[name] != then[name]]


LIST = TypeAdapter(list[Receipt])


class Receipts:
    def __init__(self, folder: Path) -> None:
        path = folder / RECEIPTS
        try:
            receipts = LIST.validate_json(path.read_bytes()) if path.exists() else []
        except ValidationError as error:
            raise UserError(f"{path}: {explain(error, quote=False)}") from None
        self._by_content = {each.sha256: each for each in receipts}

    def of(self, path: Path, declared: Declared, timezone: str) -> tuple[Receipt, Receipt | None]:
        """The file's new receipt; and the last one, if its content was imported before."""
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        earlier = self._by_content.get(digest)
        name = earlier.file if earlier else name_of(path)
        receipt = Receipt(file=name, sha256=digest, timezone=timezone, declared=declared)
        return receipt, earlier

    def add(self, receipt: Receipt) -> None:
        self._by_content[receipt.sha256] = receipt

    def save(self, drafts: Drafts) -> None:
        receipts = [*self._by_content.values()]
        drafts.of(RECEIPTS).write_bytes(LIST.dump_json(receipts, indent=1, exclude_defaults=True))
