"""`hazegrid import`."""

import sys
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hazegrid.cityfiles.importing.report import REFUSALS
from hazegrid.cityfiles.importing.run import Request, import_files
from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.domain.boxes import Box
from hazegrid.domain.errors import UserError, explain
from hazegrid.runtime.console import console, printable


def run(
    folder: Path,
    files: list[Path],
    settings: dict[str, Any],
    boundary: Path | None,
    said: dict[str, Any],
    units: list[str],
    columns: list[str],
    table: str | None,
) -> None:
    if folder.is_file():
        raise UserError(f"{folder} is a file: name the city's folder first, and then the files")
    if any("=" not in each for each in columns):
        raise UserError("write --column as HEADING=COLUMN, such as Feinstaub=pm25")
    by_column = {name: unit for name, _, unit in (each.rpartition("=") for each in units)}
    said["unit"] = by_column.pop("", None)
    said["units"] = by_column or None
    said["columns"] = dict(each.rsplit("=", 1) for each in columns) or None
    settings, said = ({k: v for k, v in each.items() if v is not None} for each in (settings, said))
    if said and not files:
        raise UserError(
            "those options describe the files to import; for a table that lies in the folder, "
            "write them under [sources] in city.toml"
        )
    try:
        declared = Declared.model_validate(said)
        if "bbox" in settings:
            settings["bbox"] = [*Box.parse(settings["bbox"])]
    except ValueError as error:
        raise UserError(explain(error) if isinstance(error, ValidationError) else error) from None
    with console.status("Importing"):
        report = import_files(Request(folder, files, settings, boundary, declared, table))
    encoding = sys.stdout.encoding
    for line in report.lines(str(folder / REFUSALS)):
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding))
