"""The stations that a city's files have listed, or given a position beside their readings."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hazegrid.cityfiles.sources.frames import Frame
from hazegrid.cityfiles.sources.kinds import STATIONS, WORDS
from hazegrid.cityfiles.tables.headings import folded
from hazegrid.cityfiles.tables.sheet import tidy
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import Station

MOST_PLACES = 100  # of one station, as the grid keeps them
SAME_PLACE_DEGREES = 0.0005  # about 50 m
ALWAYS = -math.inf


class StationPosition(NamedTuple):
    lat: float
    lon: float
    name: str | None = None
    kind: str | None = None
    status: str | None = None
    ref: str = ""

    def is_by(self, other: "StationPosition") -> bool:
        return max(abs(self.lat - other.lat), abs(self.lon - other.lon)) < SAME_PLACE_DEGREES


class Roster:
    def __init__(self) -> None:
        self.places: dict[str, dict[float, StationPosition]] = {}  # by station, then since when
        self._settled: set[tuple[str, float]] = set()
        self._names: dict[str, set[str]] = {}

    def settle(self) -> None:
        """What has been listed so far may be corrected by the next table."""
        self._settled = {(s, since) for s, places in self.places.items() for since in places}

    def find(self, written: str, sites: Sequence[Station] = ()) -> str | None:
        """By id or by name, in any case. One of `sites` is enrolled if it is the one meant."""
        if written in self.places:
            return written
        if len(found := self._names.get(_loosely(written), set())) == 1:
            return next(iter(found))
        for site in sites:
            if folded(written) in (folded(site.station_id), folded(site.name)):
                if site.station_id not in self.places:
                    self._put(
                        site.station_id, ALWAYS, StationPosition(site.lat, site.lon, site.name)
                    )
                return site.station_id
        return None

    def enrol(
        self, frame: Frame, refs: Iterable[str], fills_only: bool
    ) -> Iterator[tuple[str, str]]:
        """The rows of a table of stations. Yields the ref and reason of each that is refused."""
        rows = zip(frame["station_id"], frame["since"].tolist(), _places(frame), refs, strict=True)
        for station, since, place, ref in rows:
            since = ALWAYS if math.isnan(since) else since
            if since == ALWAYS:
                self._undate(station)
            before = self.places.get(station, {}).get(since, place)
            if before[:2] != place[:2] and (station, since) not in self._settled:
                yield ref, f"{station} is listed at two places; date a move with since"
                continue
            if fills_only and (station, since) in self._settled:
                continue
            self._settled.discard((station, since))
            name, kind = place.name or before.name, place.kind or before.kind
            status = place.status or before.status or place.status
            self._put(station, since, place._replace(name=name, kind=kind, status=status, ref=ref))

    def follow(self, frame: Frame, source: str) -> None:
        """Readings that carry positions: a change of position is a move. A listed one stands."""
        frame = frame.only(~np.isnan(frame["lat"] + frame["lon"]))
        _, codes = np.unique(frame["station_id"].astype(str), return_inverse=True)
        order = np.lexsort((frame["time"], codes))
        series = np.stack([codes, frame["lat"], frame["lon"]])[:, order]
        frame = frame.only(order[np.diff(series, prepend=-1).any(axis=0)])
        for station, time, place in zip(
            frame["station_id"], frame["time"].tolist(), _places(frame), strict=True
        ):
            if (places := self.places.get(station, {})) and (ALWAYS in places or time in places):
                continue
            kind = next((each.kind for each in places.values() if each.kind), place.kind)
            self._put(station, time, place._replace(kind=kind, ref=source))
            kept: dict[float, StationPosition] = {}
            for since, each in sorted(self.places[station].items()):
                if not kept or not each.is_by(kept[max(kept)]):
                    kept[since] = each
            if len(kept) > MOST_PLACES:
                raise UserError(
                    f"{source}: {station} keeps moving; only fixed stations can be used"
                )
            self.places[station] = kept

    def mark(self, stations: Iterable[str], kind: str) -> None:
        for places in filter(None, map(self.places.get, stations)):
            places.update({since: each._replace(kind=kind) for since, each in places.items()})

    def frame(self) -> Frame:
        rows: list[dict[str, Any]] = [
            place._asdict() | {"station_id": station, "since": None if since == ALWAYS else since}
            for station, places in self.places.items()
            for since, place in sorted(places.items())
        ]
        columns = {
            name: np.array([row[name] for row in rows], object if name in WORDS else float)
            for name in STATIONS.columns
        }
        return Frame(np.array([row["ref"] or row["station_id"] for row in rows]), columns)

    def _undate(self, station: str) -> None:
        """The one place that its readings gave has a date, which would outlast a correction."""
        places = self.places.get(station, {})
        if len(places) == 1 and (station, since := min(places)) in self._settled:
            places[ALWAYS] = places.pop(since)
            self._settled.add((station, ALWAYS))

    def _put(self, station: str, since: float, place: StationPosition) -> None:
        self.places.setdefault(station, {})[since] = place
        for name in filter(None, (station, place.name)):
            self._names.setdefault(_loosely(name), set()).add(station)


def _loosely(name: str) -> str:
    """A spreadsheet may have made 1001.0 of 1001."""
    return re.sub(r"\.0?$", "", tidy("station_id", name).casefold())


def _places(frame: Frame) -> Iterator[StationPosition]:
    columns = ("lat", "lon", "name", "kind", "status")
    return map(StationPosition, *(frame[name].tolist() for name in columns))
