"""Reviews each hour's means in turn: corrects them, screens them, and learns from them."""

from dataclasses import dataclass

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.kriging import Known, Kriging, from_roots
from hazegrid.domain.status import FLAGS
from hazegrid.grid.prior.land import cells_at, layers_of
from hazegrid.grid.prior.lessons import NOTES, RECENT_HOURS, Lesson, Notes, Tuning
from hazegrid.grid.records.pois import PoiLog
from hazegrid.grid.records.readings import HOURS_KEPT, HourMeans, Readings, Review
from hazegrid.grid.records.stations import Stations
from hazegrid.grid.records.traffic import TrafficLog
from hazegrid.grid.records.weather import WeatherLog
from hazegrid.grid.review import low_cost, screening

LESSON_HOURS = 6  # between lessons
LESSONS_KEPT = 10  # for every hour that can still be revised


@dataclass(frozen=True)
class Reviewer:
    cells: Cells
    stations: Stations
    readings: Readings
    weather: WeatherLog
    traffic: TrafficLog
    pois: PoiLog
    lessons: dict[int, Lesson]  # by the first hour that each serves

    def catch_up(self, last: int, open_hour: int) -> None:
        due = [
            hour
            for hour, means in self.readings.means.items()
            if hour <= last
            and (not means.review or (means.review.provisional and hour < open_hour))
        ]
        for hour in sorted(due):
            self._review(hour, provisional=hour >= open_hour)

    def tuning(self, hour: int) -> Tuning:
        return Tuning(self._lesson(hour), self._notes(range(hour - RECENT_HOURS, hour)))

    def _review(self, hour: int, provisional: bool) -> None:
        means, tuning = self.readings.means[hour], self.tuning(hour)
        sky, (km, reference) = self.weather.sky(hour, self.cells), self._places(hour)
        raw = np.where(means.complete | provisional, means.values[:, 0], np.nan)
        humidity = np.array(sky.humidity, float)
        corrected = tuning.lesson.corrections.applied(means.stations, raw, humidity)
        means.review = review = Review(
            provisional=provisional,
            humidity=sky.humidity,
            pm25=np.where(reference[means.stations], raw, corrected),
            expected=np.full(len(raw), np.nan, np.float16),
            notes=np.full((len(raw), NOTES), np.nan, np.float16),
        )
        means.flags = np.zeros(len(raw), np.uint8)
        means.flags = screening.Suspects(self._record(hour), km, reference).flags()[means.stations]
        muted = np.isin(means.stations, self.stations.out_of_use(hour))
        means.flags[muted] = FLAGS.index("muted") + 1

        used, km, reference = means.used, km[means.stations], reference[means.stations]
        if (checking := reference & np.isfinite(used)).any() and not reference.all():
            noise = np.full(checking.sum(), tuning.lesson.nugget)
            kriging = Kriging(Known(km[checking], used[checking].clip(0), noise))
            # One that disagrees may only need a new correction.
            sensors = ~reference & np.isin(means.flags, (0, screening.DISAGREES))
            review.expected[sensors] = from_roots(kriging.at(km[sensors]).roots)
        if np.isfinite(used).any():
            field = self.readings.field(hour, self.stations, self.cells)
            assert field
            review.notes[np.isfinite(used)] = tuning.notes(field.only(field.age == 0), sky.wind)

    def _record(self, hour: int) -> screening.Record:
        def columns(means: HourMeans, review: Review) -> Array:
            return np.array([means.values[:, 0], review.pm25, means.values[:, 1], means.flags]).T

        hours = range(hour + 1 - screening.HOURS, hour + 1)
        table = self.readings.table(hours, (len(self.stations.entries), 4), columns)
        return screening.Record(*table.transpose(2, 0, 1))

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
        lesson, (km, reference) = Lesson.of(notes), self._places(hour)
        roads = self.traffic.amounts(range(hour - 24, hour), self.cells)
        if amounts := [*self.pois.amounts(self.cells), *roads]:
            homes = cells_at(km, self.cells)
            lesson.land = lesson.land_from(layers_of(amounts, self.cells), notes, km, homes)
        if reference.any() and not reference.all():

            def columns(means: HourMeans, review: Review) -> Array:
                humidity = np.full(len(means.stations), review.humidity, float)
                return np.array([means.values[:, 0], review.expected, humidity]).T

            table = self.readings.table(range(hour - low_cost.HOURS, hour), (len(km), 3), columns)
            raw, expected, humidity = table.transpose(2, 0, 1)
            humidity = np.fmax.reduce(humidity, axis=1, keepdims=True)
            lesson.corrections = low_cost.Corrections.of(raw, expected, humidity, km, reference)
        return lesson
