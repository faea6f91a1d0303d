"""`hazegrid replay`."""

import csv
import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hazegrid.cityfiles.city_file import read_region
from hazegrid.cityfiles.points import read_points
from hazegrid.cli import wiring
from hazegrid.cli.files import replacing
from hazegrid.cli.website import website
from hazegrid.domain.disputes import CAUSE_BY_CODE
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.domain.sources import SOURCES
from hazegrid.domain.spreadsheets import as_text
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.live.loop import idle
from hazegrid.pipeline.ingest.replay import Replay, claim
from hazegrid.pipeline.ingest.reporting import read_city, report
from hazegrid.runtime.console import run_with_progress, say, with_progress
from hazegrid.runtime.settings import Settings
from hazegrid.storage.history import History
from hazegrid.storage.history.first_issues import FirstIssues
from hazegrid.storage.photos import find_photo_report, forget_photos

CELL_FIELDS = ("pm25", "low", "high", "level", "mean", "measured", "evidence_age_hours", "stale")
HOUR_FIELDS = ("method", "model_version", "validated", "simulated")
# Add only at the end, as a reader may go by position.
COLUMNS = (
    *CELL_FIELDS,
    *HOUR_FIELDS,
    *(f"from_{name}" for name in SOURCES),
    *("disputed", "dispute_cause"),
)


def replay(
    settings: Settings,
    folder: Path,
    data: Path | None,
    at: Path | None,
    out: Path | None,
    serve: bool,
    kafka: bool,
) -> None:
    gc.set_threshold(10_000)  # at the usual 700, a twentieth of the time goes on seeking cycles
    region = read_region(folder)
    points = read_points(at, region) if at else {}
    city = read_city(folder, region)
    region, hours, cells = city.region, city.hours, sorted(set(points.values())) or None

    with ExitStack() as stack:
        runner = wiring.on_kafka(settings) if kafka else wiring.embedded(data)
        bus, store = stack.enter_context(runner)
        courier, history = PipelineClient(bus, store), History(store, region.name)
        player = Replay(courier, city, cells, city.photos)
        if not hours:
            report(city, player)
            raise UserError(f"{folder} has no readings to replay")
        claim(store, region, city.fingerprint(cells))
        courier.start_fuser(region.name, city.network)
        if serve:
            url = stack.enter_context(website(settings, bus, store, live=False))
            say(f"The map is at {url}")
        run_with_progress(f"Replaying {region.name}", hours, player.play(hours))
        report(city, player)
        for name, count in city.rows_outside(hours).items():
            say(f"{name}.csv: {count:,} rows lie outside the readings' period, and were not played")
        if player.verdicts:
            model = find_photo_report(store, region.name)
            say(f"Photo model: {model.model_dump_json(exclude_none=True)}")
        if not kafka:  # there, other regions may be live
            forget_photos(store, before=datetime.now(UTC))
        if not player.estimated:
            raise UserError(f"{folder} has no usable PM2.5 reading, so there is no map")
        while not history.read(region.start_of(hours[-1])):
            bus.check()
            time.sleep(0.05)
        if out:
            with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                rows = _rows(FirstIssues(store, region.name), region, hours, points)
                csv.writer(file, lineterminator="\n").writerows(rows)
        if serve:
            say("The replay is over. Ctrl-C stops the server.")
            idle(bus)


def _rows(
    issues: FirstIssues, region: Region, hours: range, points: dict[str, int]
) -> Iterator[list[Any]]:
    yield ["id", "time", *COLUMNS]
    period = region.start_of(hours.start), region.start_of(hours.stop)
    maps = issues.between(*period, np.unique([*points.values()]))
    coming = next(maps, None)
    for hour in with_progress("Writing", hours, hours):
        start, found = region.start_of(hour), None
        if coming and coming.edition.time == start:
            found, coming = coming, next(maps, None)
        for name, cell in points.items():
            # Before the first usable reading there is no estimate, and the row stays blank.
            row: list[Any] = [""] * len(COLUMNS)
            if found and (index := found.index_of(cell)) is not None:
                row = [found.columns[field][index].item() for field in CELL_FIELDS]
                row += [getattr(found.edition, field) for field in HOUR_FIELDS]
                row += found.columns["sources"][index].tolist()
                cause = CAUSE_BY_CODE[found.columns["dispute"][index]]
                row += [cause is not None, cause or ""]
            values = (str(value).lower() if isinstance(value, bool) else value for value in row)
            yield [as_text(name), f"{start:%FT%TZ}", *values]
