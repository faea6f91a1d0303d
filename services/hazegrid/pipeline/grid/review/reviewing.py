"""Reviews each hour's means in turn: corrects them, screens them, and learns from them."""

from dataclasses import dataclass

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.region import Region
from hazegrid.pipeline.grid.prior.land import cells_at, layers_of
from hazegrid.pipeline.grid.prior.lessons import NOTES, RECENT_HOURS, Lesson, Notes, Tuning
from hazegrid.pipeline.grid.records.pois import PoiLog
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT, Readings
from hazegrid.pipeline.grid.records.reviews import Learned
from hazegrid.pipeline.grid.records.stations import Stations
from hazegrid.pipeline.grid.records.traffic import TrafficLog
from hazegrid.pipeline.grid.records.weather import WeatherLog
from hazegrid.pipeline.grid.review.fields import field_of
from hazegrid.pipeline.grid.review.pace import sends_days_means
from hazegrid.pipeline.grid.review.sensors import Network, review_of

LESSON_HOURS = 6  # between lessons
LESSONS_KEPT = 10  # for every hour that can still be revised


@dataclass(frozen=True)
class Reviewer:
    region: Region
    stations: Stations
    readings: Readings
    weather: WeatherLog
    traffic: TrafficLog
    pois: PoiLog
    lessons: dict[int, Lesson]  # by the first hour that each serves

    @property
    def cells(self) -> Cells:
        return self.region.cells

    def catch_up(self, last: int, open_hour: int) -> None:
        """Each review starts from what the one before had learned."""
        means = self.readings.means
        due = [
            hour
            for hour, each in means.items()
            if hour <= last and (not each.review or (each.review.provisional and hour < open_hour))
        ]
        if not due:
            return
        for first in [first for first in self.lessons if first > min(due)]:
            del self.lessons[first]  # it was drawn from hours that have changed since
        since, learned = self.readings.learned_by(min(due) - 1)
        for hour in sorted(hour for hour in means if since < hour <= max(due)):
            learned = self._review(hour, learned, provisional=hour >= open_hour)

    def tuning(self, hour: int) -> Tuning:
        return Tuning(self._lesson(hour), self._notes(range(hour - RECENT_HOURS, hour)))

    def network(self, hour: int, provisional: bool) -> Network:
        means, (km, reference) = self.readings.means[hour], self._places(hour)
        values, numbers = np.full((len(km), len(READING_COLUMNS)), np.nan), np.arange(len(km))
        counted = means.complete | provisional
        values[means.stations[counted]] = means.values[counted]
        daily = sends_days_means(self.readings.means, hour, self.stations, self.region)
        return Network(
            hour=hour,
            km=km,
            reference=reference,
            muted=np.isin(numbers, self.stations.out_of_use(hour)),
            not_hourly=np.isin(numbers, daily),
            values=values,
            humidity=means.humidity,
        )

    def _review(self, hour: int, before: Learned, provisional: bool) -> Learned:
        means, sky = self.readings.means[hour], self.weather.sky(hour, self.cells)
        if sky.humidity is not None:  # else the weather may be too old to be held
            means.humidity = sky.humidity
        network = self.network(hour, provisional)
        review, means.flags = review_of(network, before, means.stations, provisional)
        means.review, review.notes = review, np.full((len(means.stations), NOTES), np.nan, "f2")
        if (used := np.isfinite(means.used)).any():
            field = field_of(self.readings, hour, self.stations, self.cells)
            assert field
            review.notes[used] = self.tuning(hour).notes(field.only(field.age == 0), sky.wind)
        assert review.learned
        return review.learned

    def _notes(self, hours: range) -> Notes:
        shape = (len(self.stations.entries), NOTES)
        return Notes.unpacked(self.readings.table(hours, shape, lambda _, review: review.notes))

    def _places(self, hour: int) -> tuple[Array, Array]:
        """Every station's position in km, and whether it is a reference."""
        places = [entry.place_at(hour) for entry in self.stations.entries]
        km = self.cells.km([place.lat for place in places], [place.lon for place in places])
        return km, np.array([entry.reference for entry in self.stations.entries])

    def _lesson(self, hour: int) -> Lesson:
        first = hour - hour % LESSON_HOURS
        if first not in self.lessons:
            for old in sorted(self.lessons)[: 1 - LESSONS_KEPT]:
                del self.lessons[old]
            self.lessons[first] = self._lesson_before(first)
        return self.lessons[first]

    def _lesson_before(self, hour: int) -> Lesson:
        notes = self._notes(range(hour - HOURS_KEPT, hour))
        lesson, (km, _) = Lesson.of(notes), self._places(hour)
        roads = self.traffic.amounts(range(hour - 24, hour), self.cells)
        if amounts := [*self.pois.amounts(self.cells), *roads]:
            homes = cells_at(km, self.cells)
            lesson.land = lesson.land_from(layers_of(amounts, self.cells), notes, km, homes)
        return lesson
