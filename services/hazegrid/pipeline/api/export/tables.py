"""Writes an export as CSV, Parquet or GeoJSON, with one row for each place and time span."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from hazegrid.domain.arrays import Array
from hazegrid.domain.disputes import CAUSE_BY_CODE
from hazegrid.domain.districts import District
from hazegrid.domain.spreadsheets import escape_formula
from hazegrid.pipeline.api.export.choices import Per
from hazegrid.pipeline.api.export.plan import ExportPlan
from hazegrid.pipeline.api.export.values import SpanValues

BATCH_ROWS = 50_000
TIME = pa.timestamp("ms", "UTC")
COUNTS = ("hours", "hours_above", "complete_days", "days_above", "hours_disputed")
PLACE = "place"  # a working column: the row's index among the plan's cells or districts

AsText = Callable[[str], str]


def write_csv(plan: ExportPlan, spans: Iterable[SpanValues], file: IO[bytes]) -> None:
    # The credits go on the first row only. CSV has no standard comments, and repeating them on
    # every row would double the file's size.
    credits = [escape_formula(plan.attribution)] if plan.credits else []
    for number, table in enumerate(_tables(plan, spans, as_text=escape_formula)):
        if plan.credits:
            first, credits = credits[: len(table)], credits[len(table) :]
            column = pa.array(first + [None] * (len(table) - len(first)), pa.string())
            table = table.append_column("credits", column)
        options = pyarrow.csv.WriteOptions(include_header=not number)
        pyarrow.csv.write_csv(_with_iso_times(table).drop_columns(PLACE), file, options)


def write_parquet(plan: ExportPlan, spans: Iterable[SpanValues], file: IO[bytes]) -> None:
    tables = (table.drop_columns(PLACE) for table in _tables(plan, spans))
    first = next(tables)
    schema = first.schema.with_metadata({"hazegrid": json.dumps(plan.about)})
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def write_geojson(plan: ExportPlan, spans: Iterable[SpanValues], file: IO[bytes]) -> None:
    about, comma = json.dumps(plan.about), ""
    file.write(f'{{"type":"FeatureCollection","hazegrid":{about},"features":['.encode())
    for table in _tables(plan, spans):
        for batch in _with_iso_times(table).to_batches(1000):
            for row in batch.to_pylist():
                geometry = _geometry(plan, row.pop(PLACE))
                properties = json.dumps(row, separators=(",", ":"))
                feature = f'"geometry":{geometry},"properties":{properties}'
                file.write(f'{comma}\n{{"type":"Feature",{feature}}}'.encode())
                comma = ","
    file.write(b"\n]}\n")


def _geometry(plan: ExportPlan, place: int) -> str:
    if plan.districts:
        return plan.districts[place].geometry
    grid = plan.region.cells
    (row, column), (wide, high) = divmod(int(plan.cells[place]), grid.columns), grid.step_degrees
    west, east = (round(grid.west + each * wide, 6) for each in (column, column + 1))
    south, north = (round(grid.south + each * high, 6) for each in (row, row + 1))
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return f'{{"type":"Polygon","coordinates":[{ring}]}}'


def _tables(
    plan: ExportPlan, spans: Iterable[SpanValues], as_text: AsText = str
) -> Iterator[pa.Table]:
    """Yields the export's rows, in tables of about `BATCH_ROWS` rows.

    It always yields at least one table, which may be empty. `as_text` is applied to users' texts.
    """
    places, held, rows = _places(plan, as_text), [], 0
    properties = _properties(plan.districts or [], as_text)
    for values in spans:
        held.append(values)
        if (rows := rows + len(places)) >= BATCH_ROWS or values.span == plan.spans[-1]:
            for first in range(0, len(places), BATCH_ROWS):  # a large map fills several
                table = _table(plan, places, held, slice(first, first + BATCH_ROWS))
                for name, column in properties.items():
                    while name in (*table.column_names, "credits"):
                        name = f"district_{name}"
                    table = table.append_column(name, column.take(table[PLACE]))
                yield table
            held, rows = [], 0


def _properties(districts: list[District], as_text: AsText) -> dict[str, pa.Array]:
    """Returns the districts' own properties as columns. One with mixed types becomes text."""
    columns = {}
    for key in dict.fromkeys(key for each in districts for key in each.properties):
        values = [each.properties.get(key) for each in districts]
        types = {type(value) for value in values if value is not None}
        if not (types <= {int, float} or types == {bool}):
            values = [None if value is None else as_text(str(value)) for value in values]
        columns[as_text(key)] = pa.array(values)
    return columns


def _places(plan: ExportPlan, as_text: AsText) -> pa.Table:
    """Returns the columns that identify each cell or district."""
    columns: dict[str, Any]
    if districts := plan.districts:
        names, sizes = [as_text(d.name) for d in districts], [len(d.cells) for d in districts]
        columns = {"district": names, "cells": sizes}
    else:
        lat, lon = plan.region.cells.centres(plan.cells)
        columns = {"cell": plan.cells, "lat": lat.round(6), "lon": lon.round(6)}
    return pa.table(columns | {PLACE: np.arange(len(districts or plan.cells))})


def _table(plan: ExportPlan, places: pa.Table, spans: list[SpanValues], part: slice) -> pa.Table:
    """Builds the export's rows for the cells or districts in the slice `part`, in each span."""
    region, places = plan.region, places[part]
    values = {n: np.concatenate([s.columns[n][part] for s in spans]) for n in spans[0].columns}
    rows = np.flatnonzero(values.pop("estimated", np.ones(len(spans) * len(places))))
    span, place = np.divmod(rows, len(places))
    days = [plan.day_of(each.span.start) for each in spans]
    when = {"day": pa.array(days)} if plan.per == Per.DAY else {}
    if plan.per == Per.MONTH:
        when["month"] = pa.array([f"{day:%Y-%m}" for day in days])
    when["start"] = pa.array([region.start_of(each.span.start) for each in spans], TIME)
    when["end"] = pa.array([region.start_of(each.span.stop) for each in spans], TIME)
    constants: dict[str, Any] = {"simulated": region.simulated}
    if forecast := plan.forecast:
        when["origin"] = pa.array([forecast.origin] * len(spans), TIME)
        when |= _leads(plan, spans)
        constants |= forecast.model_dump(include={"with_weather", "validated"})
    if not plan.summarises:
        constants["scale"] = (forecast or region).scale
    if plan.above is not None:
        constants["threshold_ug_m3"] = plan.above
    dispute = plan.dispute_measure
    last = {dispute: _column(dispute, values.pop(dispute)[rows])}
    if "dispute" in values:
        last["dispute_cause"] = pa.array(CAUSE_BY_CODE).take(values.pop("dispute")[rows])
    for name in spans[0].details:
        joined = np.concatenate([each.details[name][part] for each in spans])
        last[name] = pa.array(joined[rows], from_pandas=True)  # NaN becomes null
    return pa.table(
        {name: places[name].take(place) for name in places.column_names}
        | {name: column.take(span) for name, column in when.items()}
        | {name: _column(name, column[rows]) for name, column in values.items()}
        | {name: pa.repeat(value, len(rows)) for name, value in constants.items()}
        | last
    )


def _leads(plan: ExportPlan, spans: list[SpanValues]) -> dict[str, pa.Array]:
    """Returns the columns that say how far ahead of the forecast's origin each span is."""
    leads = [plan.leads_of(each.span) for each in spans]
    first, last = (pa.array([each[end] for each in leads], pa.int32()) for end in (0, -1))
    if plan.per == Per.HOUR:
        return {"lead_hours": first}
    return {"first_lead_hours": first, "last_lead_hours": last}


def _column(name: str, values: Array) -> pa.Array:
    column = pa.array(values, mask=np.isnan(values))
    return column.cast(pa.int32()) if name in COUNTS else column


def _with_iso_times(table: pa.Table) -> pa.Table:
    for name in {"day", "start", "end", "origin"} & {*table.column_names}:
        times = table[name].combine_chunks().dictionary_encode()
        texts = [each.isoformat().replace("+00:00", "Z") for each in times.dictionary.to_pylist()]
        table = _replaced(table, name, pa.array(texts, pa.string()).take(times.indices))
    return table


def _replaced(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)
