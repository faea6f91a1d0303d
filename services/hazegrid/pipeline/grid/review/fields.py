"""What the reviewed readings say of any hour: those that are used, doubted and missed."""

from collections.abc import Callable

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.cells import Cells
from hazegrid.domain.records import POLLUTANTS
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.pipeline.grid.evidence import Doubts, Field, Silent
from hazegrid.pipeline.grid.gaps import latest_of
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT, HourMeans, Readings, shared_change
from hazegrid.pipeline.grid.records.reviews import Review
from hazegrid.pipeline.grid.records.stations import Stations
from hazegrid.pipeline.grid.review.sensors import held_out_groups

CARRIED_HOURS = STALE_AFTER_HOURS  # a station this far behind the newest still counts


def field_of(readings: Readings, hour: int, stations: Stations, cells: Cells) -> Field | None:
    if (newest := readings.newest(hour)) is None:
        return None
    backwards, count = range(newest, newest - CARRIED_HOURS - 2, -1), len(stations.entries)
    used, out_of_use = readings.used(backwards, count), stations.out_of_use(hour)
    if np.isfinite(np.delete(used[: CARRIED_HOURS + 1], out_of_use, axis=1)).any():
        used[:, out_of_use] = np.nan  # so that no earlier reading is carried into the hour
    logs = to_log(used)
    reported = np.isfinite(logs[: CARRIED_HOURS + 1])
    numbers = np.flatnonzero(reported.any(axis=0))
    behind = reported.argmax(axis=0)[numbers]

    # A station that lags is moved as the others have moved since its last reading.
    waiting = int(np.count_nonzero(behind))
    shifts = np.array([shared_change(logs[0] - row, waiting) for row in logs])
    moved = from_log(logs + shifts[:, None])
    pm25 = np.where(behind, moved[behind, numbers], np.maximum(used[0, numbers], 0))
    before = latest_of(from_log(logs + shifts[:, None] - shifts[1])[:0:-1])[numbers]

    def column(of: Callable[[HourMeans, Review], Array], *shape: int) -> Array:
        """For each station, from the hour of the reading that is used."""
        return np.asarray(readings.table(backwards, (count, *shape), of)[behind, numbers])

    weight = column(lambda _, review: review.weight)
    means = readings.means[newest]
    assert means.review
    held_out = np.column_stack([pm25, weight])[:, None].repeat(means.review.held_out.shape[1], 1)
    rows = np.searchsorted(means.stations, numbers[behind == 0])
    held_out[behind == 0] = means.review.held_out[rows].clip(0)

    entries = [stations.entries[number] for number in numbers]
    places = [entry.place_at(newest - lag) for entry, lag in zip(entries, behind, strict=True)]
    homes = [cells.at(place.lat, place.lon) for place in places]
    reference = np.array([entry.reference for entry in stations.entries])
    no_references = not any(
        readings.is_working(number, newest) and number not in out_of_use
        for number in np.flatnonzero(reference).tolist()
    )
    return Field(
        numbers=numbers,
        km=cells.km([place.lat for place in places], [place.lon for place in places]),
        cells=np.array([-1 if home is None else home for home in homes]),
        reference=reference[numbers],
        trusted=reference[numbers] | no_references,
        calibrated=reference[numbers] | (means.review.calibrated and not no_references),
        pollutants=column(lambda means, _: means.values[:, : len(POLLUTANTS)], len(POLLUTANTS)),
        pm25=pm25,
        before=np.where(behind, np.nan, before),
        age=hour - newest + behind,
        weight=weight,
        support=column(lambda _, review: review.support),
        proven=column(lambda _, review: review.proven),
        fog=column(lambda _, review: review.fog, 2),
        group=held_out_groups(numbers, reference),
        held_out=held_out,
    )


def doubts_of(readings: Readings, hour: int, stations: Stations, cells: Cells) -> Doubts:
    """By each station's latest reading, for as long as that would be carried."""

    def details(_: HourMeans, review: Review) -> Array:
        columns = np.column_stack([review.doubted, review.pm25, review.expected])
        return np.where(np.isnan(review.pm25)[:, None], np.nan, columns)

    hours, count = range(hour - CARRIED_HOURS, hour + 1), len(stations.entries)
    table = readings.table(hours, (count, 3), details).reshape(len(hours), -1)
    doubted, read, expected = latest_of(table).reshape(count, 3).T
    numbers = np.setdiff1d(np.flatnonzero(doubted > 0), stations.out_of_use(hour))
    km = _positions(numbers, hour, stations, cells)
    return Doubts(numbers, km, read[numbers].clip(0), expected[numbers])


def silent_of(
    readings: Readings, hour: int, field: Field, stations: Stations, cells: Cells
) -> Silent:
    """After `HOURS_KEPT`, a station is taken to have closed."""
    records = readings.learned_by(hour)[1].records
    ages = hour - records.believed_hour
    numbers = np.flatnonzero((ages > 0) & (ages < HOURS_KEPT))
    numbers = np.setdiff1d(numbers, [*field.numbers, *stations.out_of_use(hour)])
    km = _positions(numbers, hour, stations, cells)
    return Silent(km, ages[numbers], from_log(records.believed[numbers]))


def _positions(numbers: Array, hour: int, stations: Stations, cells: Cells) -> Array:
    places = [stations.entries[number].place_at(hour) for number in numbers]
    return cells.km([place.lat for place in places], [place.lon for place in places])
