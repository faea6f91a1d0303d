"""Prints the tables of `hazegrid readings` and `hazegrid sensors`, or writes them as CSV."""

import csv
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from hazegrid.cli.files import replacing_text
from hazegrid.domain.errors import UserError
from hazegrid.domain.past import HeldReading, ReadingsQuery
from hazegrid.domain.region import Region
from hazegrid.domain.spreadsheets import escape_formula
from hazegrid.domain.status import FLAGS, SensorSummary, StationStatus
from hazegrid.runtime.console import printable
from hazegrid.tools.operator.folder import DataFolder
from hazegrid.tools.operator.server import ServerClient

WIDTH, INDENT = 100, 6
MEASURES = ("Uptime", "Works", "Gain", "Drift", "Agreement", "Flagged")
UNKNOWN = "-"

Source = ServerClient | DataFolder


def list_readings(source: Source, region: Region, query: ReadingsQuery, out: Path | None) -> None:
    """Writes the readings that match a query as CSV, to `out` or else to standard output."""
    rows = (each.model_dump(mode="json") for each in _readings(source, region, query))
    _write_csv(out, [*HeldReading.model_fields], rows)


def list_sensors(source: Source, region: Region, out: Path | None) -> None:
    """Prints every station's health in order of rank, or writes it to `out` as CSV."""
    stations = source.stations(region)
    if out:
        learned = [*SensorSummary.model_fields]
        own = [n for n in StationStatus.model_fields if n not in (*learned, "flagged_hours")]
        columns = [*own, *learned, *(f"{flag}_hours" for flag in FLAGS)]
        _write_csv(out, columns, map(_csv_row, stations))
        return
    to_visit = sum(bool(each.visit) for each in stations)
    print(f"{region.name}: {to_visit:,} of {len(stations):,} stations need a visit.\n")
    rows = [(str(each.rank), each.station_id, _state(each), *_figures(each)) for each in stations]
    heading, *lines = _aligned([("Rank", "Station", "State", *MEASURES), *rows], left=(1, 2))
    print(heading)
    for line, station in zip(lines, stations, strict=True):
        print(line)
        for remark in (station.visit, *_flagged_hours(station)):
            if remark:
                print(textwrap.indent(textwrap.fill(remark, WIDTH - INDENT), " " * INDENT))


def show_sensor(source: Source, region: Region, query: ReadingsQuery, out: Path | None) -> None:
    """Prints one station's health and readings, by default for the week up to its last reading.

    With `out`, it prints nothing, and writes the readings there as CSV.
    """
    stations = source.stations(region)
    if not (found := [each for each in stations if [each.station_id] == query.station]):
        advice = "one that only a backfill brought is in `hazegrid readings`"
        raise UserError(f"{region.name} lists no station {query.station[0]}; {advice}")
    station = found[0]
    if station.time and not (query.start or query.end):
        query.start = (station.time - timedelta(days=7, hours=-1)).isoformat()
    if out:
        list_readings(source, region, query, out)
        return
    readings = [*_readings(source, region, query)]
    name = f" ({station.name})" if station.name not in ("", station.station_id) else ""
    print(printable(f"{station.station_id}{name}: {station.kind}, {_state(station)}"))
    print(f"Rank {station.rank} of {len(stations)}. {station.visit or 'It needs no visit.'}\n")
    facts = [
        *zip(MEASURES, _figures(station), strict=True),
        ("Noise", _number(station.noise, "{:.0%}")),
        ("Humidity response", _number(station.humidity_response, "{:.2f}")),
    ]
    print(*_aligned(facts, left=(0,)), *_flagged_hours(station), "", sep="\n")
    series = [("Time (UTC)", "PM2.5", "Corrected", "Flag"), *map(_hour, readings)]
    print(*_aligned(series, left=(0, 3)), sep="\n")


def _readings(source: Source, region: Region, query: ReadingsQuery) -> Iterator[HeldReading]:
    """Returns an iterator over the readings that match a query, from all pages of the result.

    The first page is fetched at once, so that a refused query fails before anything is printed.
    """
    parts = source.readings(region, query)
    return chain(next(parts).readings, chain.from_iterable(part.readings for part in parts))


def _figures(station: StationStatus) -> tuple[str, ...]:
    return (
        _number(station.uptime, "{:.0%}"),
        _number(station.works, "{:.0%}"),
        _number(station.gain, "{:.2f}"),
        _number(station.drift, "{:+.0%}/wk"),
        _number(station.agreement, "{:.2f}"),
        f"{sum(each.hours for each in station.flagged_hours)} h",
    )


def _state(station: StationStatus) -> str:
    if station.status != "active":
        return station.status
    return station.flag or ("disputed" if station.disputed else "in use")


def _flagged_hours(station: StationStatus) -> list[str]:
    return [f"{each.hours} h {each.flag}: {each.cause}" for each in station.flagged_hours]


def _hour(reading: HeldReading) -> tuple[str, ...]:
    values = (_number(each, "{:.1f}") for each in (reading.pm25, reading.corrected))
    return f"{reading.time:%F %H:%M}", *values, reading.flag or ""


def _number(value: float | None, form: str) -> str:
    return UNKNOWN if value is None else form.format(value)


def _aligned(rows: Sequence[Sequence[str]], left: Sequence[int]) -> Iterator[str]:
    """Yields rows as lines of aligned columns.

    The columns whose indices are in `left` are aligned left, and the others are aligned right.
    """
    rows = [[*map(printable, row)] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        pairs = enumerate(zip(row, gaps, strict=True))
        yield "  ".join(
            cell + gap if n in left else gap + cell for n, (cell, gap) in pairs
        ).rstrip()


def _csv_row(station: StationStatus) -> dict[str, Any]:
    hours = dict.fromkeys(FLAGS, 0) | {each.flag: each.hours for each in station.flagged_hours}
    row = station.model_dump(mode="json", exclude={"flagged_hours"})
    return row | {f"{flag}_hours": count for flag, count in hours.items()}


def _write_csv(out: Path | None, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    with replacing_text(out) if out else nullcontext(sys.stdout) as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {n: escape_formula(v) if isinstance(v, str) else v for n, v in row.items()}
            )
