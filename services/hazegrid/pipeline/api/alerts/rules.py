"""Decides what one revision of a map means for one watch. `docs/alerts.md` gives the rules."""

from dataclasses import dataclass
from typing import Any

from hazegrid.domain.places import MAX_OBSERVED_AGE_HOURS
from hazegrid.domain.region import STALE_AFTER_HOURS, Region
from hazegrid.domain.watches import Watch
from hazegrid.messages.public import Alert, LatestAir
from hazegrid.pipeline.api.alerts.levels import DAY, Level, Levels
from hazegrid.storage.alerts.watcher import Basis, Standing, Watcher

MAX_LOOK_BACK_HOURS = 14 * DAY  # for the hour in which the air went over


@dataclass(frozen=True)
class Revision:
    """What a check needs to know of the map that prompted it."""

    hour: int
    newest: int  # the newest hour that has a map
    live: bool  # people should be told of a new alert
    past: bool  # from a backfill or a repair
    corrected: bool  # as in `Estimates`

    @property
    def recent(self) -> range:
        """The hours that may raise an alert."""
        return range(self.newest - STALE_AFTER_HOURS, self.newest + 1)


class WatchCheck:
    """One check of one watch."""

    def __init__(
        self, region: Region, watcher: Watcher, levels: Levels, revision: Revision, watch: Watch
    ) -> None:
        self._region, self._watcher, self._levels = region, watcher, levels
        self._revision, self._watch, self._place = revision, watch, watch.place

    def alert(self) -> Alert | None:
        """Updates the watcher, and returns the message that this watch needs, if any."""
        standing = self._watcher.raised.get(self._watch.code)
        if standing and standing.site != self._watch.site:
            return self._after_move()
        revision = self._revision
        if self._watcher.is_news(self._watch.code, revision.live):
            # Later hours are revised after earlier ones, so only at the newest do they all agree.
            hours = revision.recent if revision.hour == revision.newest else [revision.hour]
            if not revision.past and (hour := self._went_over(hours)) is not None:
                return self._raise(hour, revision.live)
        return self._review(standing) if standing else None

    def _after_move(self) -> Alert:
        """Amends or ends the alert of a watch whose position or district has changed."""
        if (hour := self._went_over(self._revision.recent)) is not None:
            return self._raise(hour, self._revision.live)
        return self._watcher.end_alert(self._watch.code, {"withdrawn": "removed"})

    def _went_over(self, hours: range | list[int]) -> int | None:
        """If one of `hours` calls for an alert, returns the first hour of its run of high ones."""
        recent = self._revision.recent
        last = next((h for h in reversed(hours) if h in recent and self._is_over(h)), None)
        if last is None:
            return None
        # A disputed hour does not prove that an earlier hour's smoke has gone.
        later = filter(None, map(self._level, range(last + 1, recent.stop)))
        if any(each.observed and not each.disputed for each in later):
            return None
        first = last
        while first > last - MAX_LOOK_BACK_HOURS and self._is_over(first - 1):
            first -= 1
        return first

    def _review(self, standing: Standing) -> Alert | None:
        """Withdraws, clears or amends a standing alert, if that is due."""
        named, revision = self._region.hour_of(standing.alert.time), self._revision
        if named - self._place.hours < revision.hour <= named:
            self._note_revision(standing, named)
        is_false = standing.corrected and self._is_surely_under(named)
        first = named if is_false else max(named, revision.recent.start)
        instead = None if standing.basis else self._true_hour(named, first)
        if is_false and instead is None and self._has_settled(standing, named):
            return self._end(named, withdrawn="corrected")
        if (calm := self._calm_hour()) is not None and calm > named:
            return self._end(calm)
        return None if instead is None else self._raise(instead, live=False)

    def _note_revision(self, standing: Standing, named: int) -> None:
        """Notes whether the alert's hour is still over the threshold and, if not, why."""
        level, basis = self._level(named), standing.basis
        if level and level.pm25 > self._place.above:
            standing.basis, standing.corrected = _basis(level), False
        elif basis:
            standing.basis, standing.corrected = None, self._is_correction(basis, level)

    def _is_correction(self, basis: Basis, level: Level | None) -> bool:
        """Whether an hour fell because its evidence changed, and not because more of it came."""
        if self._revision.corrected or self._revision.past or not level:
            return True
        if basis.age < MAX_OBSERVED_AGE_HOURS:
            return not basis.provisional
        # The hour rested on earlier hours' readings. If it still does, those must have changed.
        return level.age >= basis.age and level.provisional == basis.provisional

    def _is_surely_under(self, hour: int) -> bool:
        return bool((level := self._level(hour)) and level.at_most <= self._place.above)

    def _has_settled(self, standing: Standing, named: int) -> bool:
        """Whether a fall is final. Late readings may yet undo a small one in a recent hour."""
        level, margin = self._level(named), self._place.above - self._place.clears_at
        is_large = level is not None and level.pm25 < standing.alert.pm25 - margin
        return is_large or named < self._revision.recent.start

    def _true_hour(self, named: int, first: int) -> int | None:
        """Returns the first hour from `first` on that is over on readings later than `named`."""
        for hour in range(first, self._revision.newest + 1):
            level = self._level(hour)
            is_over = level and level.pm25 > self._place.above
            if level and is_over and hour - level.age > named + MAX_OBSERVED_AGE_HOURS:
                return hour
        return None

    def _calm_hour(self) -> int | None:
        """Returns the last observed hour, if it, the one before and all later ones are calm."""
        recent = self._revision.recent
        levels = {hour: self._level(hour) for hour in range(recent.start - 1, recent.stop)}
        if self._place.hours > 1 and not levels[recent[-1]]:
            del levels[recent[-1]]  # an open hour has no 24-hour mean yet
        observed = [hour for hour, level in levels.items() if level and level.observed]
        if not observed or observed[-1] - 1 not in observed:
            return None
        since = (level for hour, level in levels.items() if hour >= observed[-1] - 1)
        is_calm = all(level and level.at_most < self._place.clears_at for level in since)
        return observed[-1] if is_calm else None

    def _level(self, hour: int) -> Level | None:
        return self._levels.at(self._watch, hour)

    def _is_over(self, hour: int) -> bool:
        return bool((level := self._level(hour)) and level.pm25 > self._place.above)

    def _raise(self, hour: int, live: bool) -> Alert:
        watch, region, level = self._watch, self._region, self._level(hour)
        assert level
        fields = self._place.model_dump(include={"above", "lat", "lon", "hours", "district"})
        fields |= {"region": region.name, "simulated": region.simulated, "place": self._place.name}
        fields |= self._values(hour) | {"cell": watch.cell, "latest": self._latest_after(hour)}
        kept = {"site": watch.site, "basis": _basis(level)}
        return self._watcher.raise_alert(watch.code, fields, live, **kept)

    def _latest_after(self, hour: int) -> dict[str, Any] | None:
        """Returns the values of the recent hour that is over on the newest readings, if later."""
        levels = [(h, self._level(h)) for h in self._revision.recent if self._is_over(h)]
        ranked = [(h - level.age, -level.age, h) for h, level in levels if level]
        if not ranked or (latest := max(ranked)[-1]) <= hour:
            return None
        return {name: self._values(latest)[name] for name in LatestAir.model_fields}

    def _end(self, hour: int, withdrawn: str | None = None) -> Alert:
        changes = self._values(hour) | {"withdrawn": withdrawn, "latest": None}
        return self._watcher.end_alert(self._watch.code, changes)

    def _values(self, hour: int) -> dict[str, Any]:
        level = self._level(hour)
        assert level
        values = {name: getattr(level, name) for name in ("pm25", "low", "high", "disputed")}
        return values | {"time": self._region.start_of(hour), "evidence_age_hours": level.age}


def _basis(level: Level) -> Basis:
    return Basis(provisional=level.provisional, age=level.age)
