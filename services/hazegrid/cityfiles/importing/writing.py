"""Tables in their plainest form: UTF-8, commas, WGS84, UTC and the records' own units."""

import csv
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hazegrid.cityfiles.sources.frames import written
from hazegrid.cityfiles.sources.kinds import INSTANTS, WORDS, Kind
from hazegrid.domain.arrays import Array
from hazegrid.domain.spreadsheets import as_text


@contextmanager
def csv_writer(path: Path, header: Sequence[str]) -> Iterator[Any]:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        yield writer


def is_plain(path: Path, kind: Kind) -> bool:
    """Whether it has the name and header that an import would give it."""
    with path.open("rb") as file:
        header = file.readline(1000).rstrip(b"\r\n")
    names = header.decode(errors="replace").split(",")
    return path.name == f"{kind.name}.csv" and names == header_of(kind, names)


def header_of(kind: Kind, filled: Collection[str]) -> list[str]:
    return [name for name in kind.columns if name not in kind.rare or name in filled]


def as_cells(
    kind: Kind, header: Sequence[str], rows: Array, words: list[str]
) -> Iterator[tuple[str, ...]]:
    columns = []
    for name in header:
        values = rows[:, kind.columns.index(name)]
        distinct, which = np.unique(values, return_inverse=True)
        cells = [
            as_cell(name, words[int(value)] if name in WORDS and value == value else value)
            for value in distinct.tolist()
        ]
        columns.append(np.array(cells, object)[which].tolist())
    return zip(*columns, strict=True)


def as_cell(column: str, value: Any) -> str:
    if value is None or value != value:
        return ""
    if column in WORDS:
        return as_text(value)
    return (written(value) or "") if column in INSTANTS else repr(value + 0).removesuffix(".0")
