"""Raises an alert when a watched station fails, and ends it when the station is back."""

from collections.abc import Iterator
from statistics import mode

from hazegrid.domain.errors import some_of
from hazegrid.domain.places import EVERY
from hazegrid.domain.region import Region
from hazegrid.domain.watches import code_of
from hazegrid.messages.forecast import StationTrouble
from hazegrid.messages.public import Alert
from hazegrid.storage.alerts import Watcher

FAILING_HOURS = 3  # without a usable reading, besides those that readings may be late by
BACK_HOURS = 22  # usable ones in a day; with fewer, sensors that come and go raise many alerts
MAX_SEPARATE = 5  # if more stations fail in one check, they share an alert
GROUP_ENDS_AT = 0.25  # the share of its stations that may still be failing
NAMES_SHOWN = 3


class StationWatcher(Watcher):
    """The state of one region's alerts on stations. An alert's `members` are its stations
    that are not yet back.
    """

    troubles: dict[str, StationTrouble] = {}  # by id, while the parts of an hour's list arrive

    def check(self, region: Region, live: bool) -> Iterator[Alert]:
        """Yields the alerts that `troubles` or new settings raise or end. Consume them all."""
        tables = {each.station: each for each in region.alerts if each.station}

        def is_watched(name: str) -> bool:
            is_muted = name in self.troubles and self.troubles[name].fault == "muted"
            return not is_muted and (name in tables or EVERY in tables)

        watched = {name: each for name, each in self.troubles.items() if is_watched(name)}
        limit = region.stale_after_hours + FAILING_HOURS
        due = {name for name, each in watched.items() if each.failing_hours >= limit}
        unwell = {name for name, each in watched.items() if each.good_hours < BACK_HOURS}
        covered: set[str] = set()
        for code, standing in [*self.raised.items()]:
            before, size = standing.members, standing.alert.stations or 1
            standing.members = [name for name in before if name in unwell]
            if len(standing.members) <= GROUP_ENDS_AT * size:
                is_back = any(is_watched(name) and name not in unwell for name in before)
                yield self._end(code, withdrawn=None if is_back else "removed")
            elif not self.is_news(code, live):
                covered |= {*standing.members}
            elif size > 1 or not due.issuperset(before):
                yield self._end(code, withdrawn="removed")  # no one was told, so start afresh

        due -= covered
        if len(unnamed := sorted(due - tables.keys())) > MAX_SEPARATE:
            for code in {_code(region, name) for name in unnamed} & self.raised.keys():
                yield self._end(code, withdrawn="removed")
            label = some_of([watched[name].name or name for name in unnamed], NAMES_SHOWN)
            yield self._raise(region, _code(region, EVERY + self.check_id), label, unnamed, live)
            due -= {*unnamed}
        for name in due:
            label = (name in tables and tables[name].name) or watched[name].name or name
            yield self._raise(region, _code(region, name), label, [name], live)

    def _raise(self, region: Region, code: str, label: str, names: list[str], live: bool) -> Alert:
        troubles = [self.troubles[name] for name in names]
        first, is_group = troubles[0], len(names) > 1
        cell = region.cells.at(first.lat, first.lon)
        fields = {
            # No reading is given, because some stations' readings may not be passed on.
            **dict.fromkeys(("above", "pm25", "low", "high"), 0),
            "region": region.name,
            "simulated": region.simulated,
            "place": label,
            "station_id": EVERY if is_group else first.station_id,
            "stations": len(names) if is_group else None,
            "fault": mode(each.fault for each in troubles),
            "time": region.start_of(mode(each.since for each in troubles)),
            "lat": first.lat,
            "lon": first.lon,
            "cell": -1 if cell is None else cell,
        }
        return self.raise_alert(code, fields, live, members=names)

    def _end(self, code: str, withdrawn: str | None) -> Alert:
        return self.end_alert(code, {"time": self.newest, "withdrawn": withdrawn})


def _code(region: Region, station_id: str) -> str:
    return code_of(f"{region.name}/{station_id}/station")
