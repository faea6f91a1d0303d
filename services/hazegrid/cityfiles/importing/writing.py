"""Writes tables in the standard form: UTF-8, commas, WGS84, UTC and the records' own units."""

import csv
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hazegrid.cityfiles.sources.frames import iso_time
from hazegrid.cityfiles.sources.kinds import INSTANTS, TEXT_COLUMNS, TableKind
from hazegrid.domain.arrays import Array
from hazegrid.domain.spreadsheets import escape_formula


@contextmanager
def csv_writer(path: Path, header: Sequence[str]) -> Iterator[Any]:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        yield writer


def is_plain(path: Path, kind: TableKind) -> bool:
    """Tells whether a file has the name and the header that an import would give it."""
    with path.open("rb") as file:
        header = file.readline(1000).rstrip(b"\r\n")
    names = header.decode(errors="replace").split(",")
    return path.name == f"{kind.name}.csv" and names == header_of(kind, names)


def header_of(kind: TableKind, filled: Collection[str]) -> list[str]:
    """Returns the columns to write. An optional column is included only if it is in `filled`."""
    return [name for name in kind.columns if name not in kind.optional or name in filled]


def as_cells(
    kind: TableKind, header: Sequence[str], rows: Array, strings: list[str]
) -> Iterator[tuple[str, ...]]:
    """Converts a numeric [row, column] array to rows of CSV cells, in the order of `header`.

    In a text column, such as `station_id`, each number is an index into `strings`.
    """
    columns = []
    for name in header:
        values = rows[:, kind.columns.index(name)]
        distinct, which = np.unique(values, return_inverse=True)
        cells = [
            as_cell(name, strings[int(value)] if name in TEXT_COLUMNS and value == value else value)
            for value in distinct.tolist()
        ]
        columns.append(np.array(cells, object)[which].tolist())
    return zip(*columns, strict=True)


def as_cell(column: str, value: Any) -> str:
    if value is None or value != value:
        return ""
    if column in TEXT_COLUMNS:
        return escape_formula(value)
    return (iso_time(value) or "") if column in INSTANTS else repr(value + 0).removesuffix(".0")
