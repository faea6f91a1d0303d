"""The format of a history file: a header, followed by chunks that can be fetched separately.

A file holds parts, each of which covers up to one UTC day. A part's cells are split into blocks,
and each block is compressed into one chunk. The chunks of one block lie together, so one read
fetches all of a cell's days. Each part lists its own fields, so one file may hold days that
different releases wrote.
"""

import math
import operator
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import MAX_CELLS
from hazegrid.formats import Document, Format
from hazegrid.formats.envelope import MAX_PAYLOAD_BYTES, FromNewerRelease, Unreadable, decoding
from hazegrid.storage.damage import reading
from hazegrid.storage.history import chunks
from hazegrid.storage.history.hours import FIELDS, HourLabel, HourStack
from hazegrid.storage.store import Store

LENGTH_BYTES = 4  # the header's length comes first
FIRST_READ_BYTES = 16_384  # enough for most headers
DAY_SECONDS = 86_400
SECONDS = range(2**33)  # the valid Unix times, up to the year 2242

Runs = tuple[tuple[int, int], ...]


class FileChanged(Unreadable):
    """A history file is missing, or does not match its header.

    Either the file was replaced or deleted during the read, or it is damaged.
    """


class TimeRange(NamedTuple):
    start: datetime
    end: datetime  # not included


class PartHeader(BaseModel):
    """The entry in a history file's header that describes one part: up to a UTC day of maps."""

    labels: list[HourLabel]
    fields: tuple[str, ...]  # in the order that its chunks hold them
    cells: Runs  # the start and stop of each run of consecutive cell numbers
    block_cells: int
    chunks: list[tuple[int, int, int]] = []  # offset after the header, size, and CRC-32

    def is_valid(self) -> bool:
        """Says whether the entry is consistent and within limits, which no checksum can prove."""
        seconds, edges = [each.second for each in self.labels], [*chain(*self.cells)]
        count = sum(stop - start for start, stop in self.cells)
        return (
            _rise_within(seconds, SECONDS)
            and seconds[0] // DAY_SECONDS == seconds[-1] // DAY_SECONDS
            and all(map(_is_metadata, {each.rest for each in self.labels}))
            and _rise_within(edges, range(MAX_CELLS + 1))
            and 0 < self.block_cells <= MAX_CELLS
            and "flags" in self.fields
            and len(self.chunks) == math.ceil(count / self.block_cells)
            and all(at >= 0 and 0 < size <= MAX_PAYLOAD_BYTES - at for at, size, _ in self.chunks)
        )


def _rise_within(numbers: list[int], bounds: range) -> bool:
    rising = bool(numbers) and all(map(operator.lt, numbers, numbers[1:]))
    return rising and numbers[0] in bounds and numbers[-1] in bounds


@lru_cache(maxsize=1024)
def _is_metadata(rest: str) -> bool:
    try:
        return bool(HourLabel(0, 0, False, rest).metadata)
    except (ValueError, TypeError, RecursionError):
        return False


def name_fields(entries: Document) -> None:
    """Upgrades a version 2 history header, by adding the list of fields that version 2 implied."""
    sources = ("prior", "low_cost", "weather", "traffic", "forest", "photos", "events")
    for entry in entries:
        entry["fields"] = [
            *("flags", "pm25", "low", "high", "mean", "evidence_age_hours", "level"),
            *(f"percent_to_level_{level}" for level in range(1, 7)),
            *(f"from_{source}" for source in sources),
        ]


HEADER = Format("history", list[PartHeader], {3: [name_fields]}, first=2)


@dataclass(frozen=True)
class DayPart:
    """The maps of up to one UTC day, still compressed."""

    entry: PartHeader
    chunks: dict[int, bytes]  # by block; only those that were fetched
    key: str = ""  # the store key of the file that the part was read from

    @classmethod
    def of(cls, stripes: Iterable[HourStack], block_cells: int) -> Self:
        """Compresses the maps of up to one day into a part, with `block_cells` cells to a chunk.

        The maps come as `stripes`, which cover the same hours and successive groups of cells. Each
        stripe but the last must have a multiple of `block_cells` cells.
        """
        packed, cells = [], []
        for stripe in stripes:
            cells.append(stripe.cells)
            for first in range(0, len(stripe.cells), block_cells):
                packed.append(chunks.compress(stripe.numbers[..., first : first + block_cells]))
        runs = _runs(np.concatenate(cells))
        entry = PartHeader(labels=stripe.labels, fields=FIELDS, cells=runs, block_cells=block_cells)
        return cls(entry, dict(enumerate(packed)))

    @property
    def time(self) -> datetime:
        return self.entry.labels[0].time

    @property
    def cells(self) -> Array:
        return _cells(self.entry.cells)

    def rows(self, period: TimeRange) -> slice:
        """Returns the slice of the part's hours that start within the period."""
        return slice(*(bisect_left(self.entry.labels, (each.timestamp(),)) for each in period))

    def indices(self, cells: Array | None) -> Array:
        """Returns the indices of `cells` in the part's own cells, skipping any that it lacks.

        None selects all of the part's cells.
        """
        own = self.cells
        if cells is None:
            return np.arange(len(own))
        indices = np.minimum(own.searchsorted(cells), len(own) - 1)
        return np.asarray(indices[own[indices] == cells])

    def blocks(self, indices: Array) -> dict[int, slice]:
        """Groups ascending cell indices by the block of cells, and so the chunk, that holds them.

        Returns a slice of `indices` for each block number.
        """
        blocks = indices // self.entry.block_cells
        if len(blocks) and blocks[0] == blocks[-1]:
            return {int(blocks[0]): slice(None)}
        edges = [0, *(np.flatnonzero(blocks[1:] != blocks[:-1]) + 1).tolist(), len(indices)]
        return {int(blocks[a]): slice(a, b) for a, b in pairwise(edges) if a < b}

    def decompress(self, period: TimeRange, cells: Array | None, fields: int) -> HourStack:
        """Decompresses the first `fields` fields for a period's hours and the given cells."""
        labels, rows, indices = self.entry.labels, self.rows(period), self.indices(cells)
        numbers = np.zeros((fields, len(labels[rows]), len(indices)), np.int32)
        shape = len(self.entry.fields), len(labels)
        ours, theirs = _matched(FIELDS[:fields], self.entry.fields)
        for block, span in self.blocks(indices).items():
            columns = indices[span] % self.entry.block_cells
            with reading(self.key), decoding("history"):
                found = chunks.decompress(self.chunks[block], shape, max(theirs) + 1, rows, columns)
                numbers[ours, :, span] = found[theirs]
        return HourStack(labels[rows], self.cells[indices], numbers)


def encode_file(parts: Sequence[DayPart]) -> bytes:
    """Returns the bytes of a history file that holds the parts."""
    entries = [part.entry.model_copy(update={"chunks": []}) for part in parts]
    body, offset = [], 0
    for block in range(max((len(part.chunks) for part in parts), default=0)):
        for entry, part in zip(entries, parts, strict=True):
            if chunk := part.chunks.get(block):
                entry.chunks.append((offset, len(chunk), zlib.crc32(chunk)))
                body.append(chunk)
                offset += len(chunk)
    header = HEADER.seal(entries)
    return b"".join([len(header).to_bytes(LENGTH_BYTES), header, *body])


class HistoryFile:
    """A stored history file whose header has been read. Chunks are fetched on demand."""

    def __init__(self, store: Store, key: str, head: bytes) -> None:
        """Reads the header. `head` is the start of the file, or the whole file."""
        self._store, self._key, self._head = store, key, head
        self._body = LENGTH_BYTES + int.from_bytes(head[:LENGTH_BYTES])
        (header,) = self._read([(LENGTH_BYTES, max(self._body, LENGTH_BYTES + 1))])
        try:
            self.entries = HEADER.unseal(header)
        except FromNewerRelease as error:
            raise FromNewerRelease(f"{key}: {error}") from None
        except Unreadable as error:
            raise FileChanged(f"{key}: {error}") from None
        # Repacking the file would lose fields that this release does not know.
        if unknown := {name for each in self.entries for name in each.fields}.difference(FIELDS):
            raise FromNewerRelease(f"{key} is from a newer release: it has {sorted(unknown)}")
        if not all(each.is_valid() for each in self.entries):
            raise FileChanged(f"{key} is damaged: its header does not describe hours and cells")

    @classmethod
    def open(cls, store: Store, key: str) -> Self | None:
        found = store.get_ranges(key, [(0, FIRST_READ_BYTES)])
        return cls(store, key, found[0]) if found else None

    def parts(self, period: TimeRange, cells: Array | None) -> list[DayPart]:
        """Returns the file's days that overlap the period, with the data for `cells` fetched.

        None selects all cells. Raises `FileChanged` if a chunk fails its checksum.
        """
        parts = [DayPart(entry, {}, self._key) for entry in self.entries]
        parts = [part for part in parts if part.entry.labels[part.rows(period)]]
        wanted = [(part, block) for part in parts for block in part.blocks(part.indices(cells))]
        listed = [part.entry.chunks[block] for part, block in wanted]
        found = self._read([(self._body + at, self._body + at + size) for at, size, _ in listed])
        for (part, block), (*_, crc), chunk in zip(wanted, listed, found, strict=True):
            if zlib.crc32(chunk) != crc:
                raise FileChanged(f"{self._key} is damaged: a checksum does not match")
            part.chunks[block] = chunk
        return parts

    def _read(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        if all(stop <= len(self._head) for _, stop in ranges):
            return [self._head[start:stop] for start, stop in ranges]
        if (found := self._store.get_ranges(self._key, ranges)) is None:
            raise FileChanged(f"{self._key} is gone")
        return found


@lru_cache(maxsize=16)
def _matched(wanted: tuple[str, ...], stored: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Returns the indices of the shared fields in `wanted`, and their indices in `stored`."""
    shared = [name for name in wanted if name in stored]
    return [*map(wanted.index, shared)], [*map(stored.index, shared)]


def _runs(cells: Array) -> Runs:
    breaks = np.flatnonzero(np.diff(cells) != 1)
    starts, stops = cells[np.append(0, breaks + 1)], cells[np.append(breaks, -1)] + 1
    return tuple(zip(starts.tolist(), stops.tolist(), strict=True))


@lru_cache(maxsize=16)
def _cells(runs: Runs) -> Array:
    return np.concatenate([np.arange(start, stop) for start, stop in runs])
