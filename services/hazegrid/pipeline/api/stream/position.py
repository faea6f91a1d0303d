"""How far a client has read. It is each event's id, so any replica can take the client on."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple, Self

from hazegrid.domain.region import EPOCH

MINUTE = timedelta(minutes=1)
MOST_TILES = 300  # more than the longest region has
RUN = r"(\d{1,8})\.(\d{1,9})x(\d{1,3})"
WRITTEN = re.compile(rf"(?P<tiles>(?:{RUN},)*)(?:@(?P<alert>[\w~-]{{0,64}}))?", re.ASCII)


class Stamp(NamedTuple):
    minute: int  # of Unix time, at which the hour starts
    revision: int

    @classmethod
    def of(cls, time: datetime, revision: int) -> Self:
        return cls((time - EPOCH) // MINUTE, revision)

    @property
    def time(self) -> datetime:
        return EPOCH + self.minute * MINUTE


NOTHING = Stamp(0, 0)


@dataclass
class Position:
    tiles: dict[int, Stamp] = field(default_factory=dict)  # the newest sent of each
    alert: str | None = None  # every alert up to this id was sent; None until those that stand are

    @classmethod
    def parse(cls, written: str) -> Self:
        """An id that is not ours counts as none: the client then gets the current state."""
        found = WRITTEN.fullmatch(written)
        runs = [[*map(int, run)] for run in re.findall(RUN, found["tiles"])] if found else []
        if not found or sum(count for *_, count in runs) > MOST_TILES:
            return cls()
        stamps = (Stamp(minute, revision) for minute, revision, count in runs for _ in range(count))
        return cls({tile: s for tile, s in enumerate(stamps) if s != NOTHING}, found["alert"])

    def of(self, tile: int) -> Stamp:
        return self.tiles.get(tile, NOTHING)

    def __str__(self) -> str:
        runs = groupby(map(self.of, range(max(self.tiles, default=-1) + 1)))
        tiles = "".join(f"{s.minute}.{s.revision}x{len([*same])}," for s, same in runs)
        return tiles if self.alert is None else f"{tiles}@{self.alert}"
