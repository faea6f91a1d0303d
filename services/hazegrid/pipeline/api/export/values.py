"""Computes an export's values, with only a few hours of the map or forecast in memory at a time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.districts import District
from hazegrid.domain.region import Region
from hazegrid.domain.scales import ScaleName, scale_named
from hazegrid.domain.sources import SOURCES
from hazegrid.pipeline.api.export.choices import Per
from hazegrid.pipeline.api.export.plan import ESTIMATES, MEAN, ExportPlan
from hazegrid.storage.forecasts import CurrentForecast
from hazegrid.storage.history import History, HourStack
from hazegrid.storage.history.history import PACKED_BLOCK_CELLS
from hazegrid.storage.history.hours import ALL_FIELDS, BITS, SUMMARY_FIELDS, HourLabel
from hazegrid.storage.history.series import overlap, stored_hours

MIN_COMPLETENESS = 0.75  # the share of a day's hours, or of a district's cells, that must be known
CELL_HOURS_AT_ONCE = 1_100_000  # 4 bytes for each field; this is four hours of the largest map

Source = History | CurrentForecast


class SpanValues(NamedTuple):
    """The values for one time span. Each column has an entry for each cell or district."""

    span: range
    columns: dict[str, Array]  # NaN where there is no value
    details: Mapping[str, Array] = {}  # further columns, which end a table's rows


def hours_held(source: Source, region: Region) -> range:
    """Returns the hours that have maps, or those of a forecast that have not ended."""
    if isinstance(source, CurrentForecast):
        origin, leads = region.hour_of(source.issued.metadata.origin), source.leads.tolist()
        return range(origin + leads[0], origin + leads[-1] + 1)
    return stored_hours(source, region)


def span_values(
    source: Source, plan: ExportPlan, check: Callable[[], None] = lambda: None
) -> Iterator[SpanValues]:
    """Yields the values for each of the plan's time spans, in order.

    `check` is called before each hour is processed. It may raise an exception to cancel the export.
    """
    if isinstance(source, CurrentForecast):
        leads = _each_lead(source, plan, check)
        if plan.summarises:
            return _summaries((HourValues.of(each.__getitem__) for each in leads), plan)
        return map(SpanValues, plan.spans, leads)
    if plan.summarises:
        return _summaries(map(final_values, each_hour(source, plan, check)), plan)
    return _estimates(each_hour(source, plan, check), plan)


def _each_lead(
    forecast: CurrentForecast, plan: ExportPlan, check: Callable[[], None]
) -> Iterator[dict[str, Array]]:
    """Yields the forecast's columns for each hour of the export, with an entry for each cell.

    A cell that has no forecast has its `estimated` flag off.
    """
    forecast = forecast.only(np.isin(forecast.issued.cells, plan.cells))
    at = plan.cells.searchsorted(forecast.issued.cells)

    def padded(values: Array) -> Array:
        column = np.zeros(len(plan.cells), values.dtype)
        column[at] = values
        return column

    evidence = forecast.evidence | {"estimated": np.ones(len(at), bool)}
    constant = {name: padded(column) for name, column in evidence.items()}
    names = ESTIMATES | {"level": "level"}
    for lead in plan.leads_of(plan.hours):
        check()
        (entries,), table = forecast.issued.outcomes(np.array([lead]))
        yield {label: padded(table[name][entries]) for label, name in names.items()} | constant


def _batches(plan: ExportPlan) -> Iterator[range]:
    """Splits the export's hours into batches that each read at most `CELL_HOURS_AT_ONCE` values.

    The history packs each finished day into one file, which is decompressed once for each batch
    that overlaps it. Batches are therefore aligned to UTC days.
    """
    fetched = len(np.unique(plan.cells // PACKED_BLOCK_CELLS)) * PACKED_BLOCK_CELLS
    most = max(CELL_HOURS_AT_ONCE // fetched, 1)
    length = most - most % 24 or max(each for each in range(1, most + 1) if not 24 % each)
    for first in range(plan.hours.start - plan.hours.start % length, plan.hours.stop, length):
        yield overlap(range(first, first + length), plan.hours)


def each_hour(
    history: History, plan: ExportPlan, check: Callable[[], None] = lambda: None
) -> Iterator[HourStack]:
    """Yields the stored estimates for each hour of the export, with an entry for each of its cells.

    A cell or hour that is not stored has its `estimated` flag off.
    """
    region, cells = plan.region, plan.cells
    fields = ALL_FIELDS if plan.lists_estimates else SUMMARY_FIELDS

    def blank(labels: list[HourLabel]) -> HourStack:
        check()
        return HourStack(labels, cells, np.zeros((fields, 1, len(cells)), np.int32))

    for hours in _batches(plan):
        due = hours.start
        start, end = map(region.start_of, (hours.start, hours.stop))
        for day in history.days(start, end, cells, fields):
            at = slice(None) if len(day.cells) == len(cells) else cells.searchsorted(day.cells)
            for row, label in enumerate(day.labels):
                yield from (blank([]) for _ in range(due, region.hour_of(label.time)))
                hour, due = blank([label]), region.hour_of(label.time) + 1
                hour.numbers[:, 0, at] = day.numbers[:, row]
                yield hour
            del day  # before the next is read
        yield from (blank([]) for _ in range(due, hours.stop))


def _estimates(hours: Iterator[HourStack], plan: ExportPlan) -> Iterator[SpanValues]:
    for span, hour in zip(plan.spans, hours, strict=True):
        columns = {label: hour.column(name)[0] for label, name in ESTIMATES.items()}
        columns["level"] = scale_named(plan.region.scale).level(hour.column("pm25")[0])
        columns |= {name: hour.column(name)[0] for name in (*BITS, "disputed", "dispute")}
        metadata = [label.metadata for label in hour.labels]
        for name in ("provisional", "validated"):
            columns[name] = np.full(len(plan.cells), any(getattr(e, name) for e in metadata))
        details = _details(hour, plan.region.scale) if plan.lists_estimates else {}
        yield SpanValues(span, columns, details)


def _details(hour: HourStack, scale: ScaleName) -> dict[str, Array]:
    """Returns the fields of an hour's estimates that only a table has room for."""
    details = {"evidence_age_hours": hour.column("evidence_age_hours")[0]}
    metadata = hour.labels[0].metadata if hour.labels else None
    for name, absent in (("revision", 0), ("method", ""), ("model_version", 0)):
        details[name] = np.full(len(hour.cells), getattr(metadata, name, absent))
    probabilities = np.full((len(scale_named(scale).levels), len(hour.cells)), np.nan)
    if metadata and metadata.scale == scale:  # or the city has since changed its scale
        probabilities = hour.level_probabilities(0)
    for level, chances in enumerate(probabilities, 1):
        details[f"level_{level}_probability"] = chances
    return details | {f"from_{n}": each for n, each in zip(SOURCES, hour.sources(0), strict=True)}


class HourValues(NamedTuple):
    """One hour's values for averaging. Each array has an entry for each cell or district."""

    known: Array  # whether the place has a value that is not provisional, stale or disputed
    pm25: Array  # 0 where the place is not known, as is `mean`
    mean: Array
    disputed: Array  # true for a district if any of its cells is disputed, even if it is known

    @classmethod
    def of(
        cls, column: Callable[[str], Array], closed: bool = True, with_disputed: bool = False
    ) -> Self:
        """Leaves out the cells that are stale or disputed. `column` returns a field by its name."""
        disputed = column("disputed") & closed
        known = column("estimated") & ~column("stale") & (~disputed | with_disputed) & closed
        return cls(known, column("pm25_ug_m3") * known, column(MEAN) * known, disputed)


def final_values(hour: HourStack, with_disputed: bool = False) -> HourValues:
    """Returns the values of a stored hour that may be averaged."""
    closed = not any(label.provisional for label in hour.labels)
    return HourValues.of(partial(_column, hour), closed, with_disputed)


def values_so_far(hour: HourStack, with_disputed: bool = False) -> HourValues:
    """Does what `final_values` does, but also gives the values of an hour that is still open."""
    return HourValues.of(partial(_column, hour), with_disputed=with_disputed)


def _column(hour: HourStack, name: str) -> Array:
    return np.asarray(hour.column(ESTIMATES.get(name, name))[0])


class DistrictMeans:
    """Averages an hour's values for `cells` over each district."""

    def __init__(self, cells: Array, districts: list[District]) -> None:
        self._sizes = np.array([len(each.cells) for each in districts], int)
        self._owners = np.repeat(np.arange(len(districts)), self._sizes)
        self._members = cells.searchsorted(np.concatenate([each.cells for each in districts]))

    def __call__(self, hour: HourValues) -> HourValues:
        sums = (np.bincount(self._owners, each[self._members], len(self._sizes)) for each in hour)
        count, pm25, mean, disputed = sums
        known = (count > 0) & (count >= MIN_COMPLETENESS * self._sizes)
        pm25, mean = (total * known / count.clip(min=1) for total in (pm25, mean))
        return HourValues(known, pm25, mean, disputed > 0)


class Totals:
    """Running totals over a time span, with an entry for each cell or district."""

    def __init__(self, places: int) -> None:
        self.total, self.hours, self.hours_above, self.hours_disputed = np.zeros((4, places))
        self.days, self.days_above = np.zeros((2, places))

    def add_hour(self, hour: HourValues, above: float) -> None:
        self.total += hour.mean
        self.hours += hour.known
        self.hours_above += hour.known & (hour.pm25.round(6) > above)
        self.hours_disputed += hour.disputed

    def completeness(self, length: int) -> Array:
        return np.asarray((self.hours / length).round(3))

    def is_complete(self, length: int) -> Array:
        return np.asarray(self.hours >= MIN_COMPLETENESS * length)

    def add_day(self, day: "Totals", length: int, above: float) -> None:
        complete = day.is_complete(length)
        self.total += day.total
        self.hours += day.hours
        self.hours_above += day.hours_above
        self.hours_disputed += day.hours_disputed
        self.days += complete
        self.days_above += complete & (day.mean > above)

    @property
    def mean(self) -> Array:
        """Each place's mean PM2.5 in µg/m³, or NaN where no hour is known.

        It is rounded, so that `days_above` agrees with the exported daily means.
        """
        return np.where(self.hours, self.total / self.hours.clip(min=1), np.nan).round(1)

    def values(self, span: range, plan: ExportPlan) -> SpanValues:
        # Where nothing is known, a count of 0 would look like clean air.
        columns = {
            MEAN: self.mean,
            "hours": self.hours,
            "completeness": self.completeness(len(span)),
            "hours_above": np.where(self.hours, self.hours_above, np.nan),
            "complete_days": self.days,
            "days_above": np.where(self.days, self.days_above, np.nan),
            "hours_disputed": self.hours_disputed,
        }
        names = *plan.measures, plan.dispute_measure
        return SpanValues(span, {name: columns[name] for name in names})


def _summaries(hours: Iterator[HourValues], plan: ExportPlan) -> Iterator[SpanValues]:
    places, above = len(plan.districts or plan.cells), np.inf if plan.above is None else plan.above
    if plan.districts:
        hours = map(DistrictMeans(plan.cells, plan.districts), hours)
    totals, spans = Totals(places), iter(plan.spans)
    span, steps = next(spans), plan.spans if plan.per == Per.HOUR else plan.days
    for step in steps:
        if step.start >= span.stop:
            yield totals.values(span, plan)
            totals, span = Totals(places), next(spans)
        part = Totals(places)
        for _ in overlap(step, plan.hours):
            part.add_hour(next(hours), above)
        totals.add_day(part, len(step), above)
    yield totals.values(span, plan)
