"""The commands and their options. Each imports its work late, so that `--help` is quick."""

import logging
import os
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hazegrid.cli.evaluate_options import evaluate
from hazegrid.cli.import_options import importing
from hazegrid.cli.operate.options import operations
from hazegrid.cli.options import USUAL_DATA, check_writable, load_settings
from hazegrid.cli.past.options import repairs
from hazegrid.cli.simulate.options import simulator
from hazegrid.pipeline.api.export.choices import SUFFIXES, Format, Per

app = typer.Typer(
    help="A live PM2.5 map on a 1 km grid, with honest intervals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(simulator, name="simulate")
app.add_typer(operations)
app.add_typer(importing)
app.add_typer(repairs)
app.add_typer(evaluate, name="evaluate")

ServiceName = StrEnum("ServiceName", "ingest features crowd grid learner rebuild fuser api")
Port = Annotated[
    int | None, typer.Option(min=0, max=65535, help="0 takes any free one.", show_default="8000")
]
Scratch = Annotated[
    Path | None, typer.Option(file_okay=False, help="Keep state and history here, and resume it.")
]


@app.command()
def demo(port: Port = None, data: Scratch = None) -> None:
    """A simulated city, live in the browser."""
    from hazegrid.cli import serve

    serve.demo(load_settings(port), data)


@app.command()
def serve(
    cities: Annotated[
        list[Path], typer.Argument(metavar="CITY...", help="City folders, or folders of them.")
    ],
    port: Port = None,
    data: Annotated[
        Path, typer.Option(file_okay=False, help="Where state and history are kept.")
    ] = USUAL_DATA,
) -> None:
    """All services, live, in one process."""
    from hazegrid.cli import serve

    serve.serve(load_settings(port), cities, data)


@app.command()
def replay(
    city: Annotated[Path, typer.Argument(metavar="CITY", help="A city folder.")],
    data: Scratch = None,
    at: Annotated[
        Path | None, typer.Option(metavar="POINTS", help="Estimate only this CSV of id, lat, lon.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Write a row per point and hour."),
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Show the map meanwhile.")] = False,
    port: Port = None,
    kafka: Annotated[
        bool, typer.Option("--kafka", help="Feed services started by `hazegrid run`.")
    ] = False,
) -> None:
    """A city's history through the same services, as fast as they go."""
    if bool(at) != bool(out):
        raise typer.BadParameter("--at and --out go together")
    check_writable(out)
    if kafka and data:
        raise typer.BadParameter("--kafka keeps its data in HAZEGRID_STORE, not in --data")
    if not (out or serve or data or kafka):
        raise typer.BadParameter(
            "the map would go nowhere: give --serve, --data, or --at and --out"
        )
    from hazegrid.cli import replay

    replay.replay(load_settings(port), city, data, at, out, serve, kafka)


@app.command()
def export(
    out: Annotated[
        Path, typer.Option(metavar="FILE", dir_okay=False, help=".csv, .parquet, .geojson or .tif")
    ],
    data: Annotated[
        Path | None,
        typer.Option(file_okay=False, show_default=f"HAZEGRID_STORE, or {USUAL_DATA}"),
    ] = None,
    region: Annotated[str | None, typer.Option(help="To choose among several.")] = None,
    start: Annotated[
        str | None, typer.Option(help="ISO 8601; with no offset, in the city's zone.")
    ] = None,
    end: Annotated[str | None, typer.Option(help="It is not included.")] = None,
    per: Annotated[Per, typer.Option(help="What each value covers.")] = Per.HOUR,
    above: Annotated[
        float | None, typer.Option(help="Count the hours and days above this, in µg/m³.")
    ] = None,
    bbox: Annotated[str | None, typer.Option(metavar="W,S,E,N", help="Only these cells.")] = None,
    districts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="GeoJSON polygons, in place of cells.")
    ] = None,
    name_property: Annotated[str, typer.Option(help="What names a district.")] = "name",
    format: Annotated[Format | None, typer.Option(show_default="by the file's name")] = None,
) -> None:
    """Stored maps as a file: by the hour, or as means with the time above a threshold."""
    if not (format := format or SUFFIXES.get(out.suffix.lower())):
        raise typer.BadParameter("--out should end in .csv, .parquet, .geojson or .tif")
    check_writable(out)
    from hazegrid.cli import export

    export.export(
        str(data or load_settings().store or USUAL_DATA),
        out,
        region_name=region,
        format=format,
        per=per,
        start=start,
        end=end,
        bbox=bbox,
        districts=districts,
        name_property=name_property,
        above=above,
    )


@app.command()
def run(service: ServiceName, port: Port = None) -> None:
    """One service on Kafka, configured by HAZEGRID_* variables."""
    from hazegrid.runtime.memory import use_one_heap

    use_one_heap()
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # they would fill the freed gaps again
    from hazegrid.cli import run

    run.run(load_settings(port, service.value), service.value)


@app.command()
def photos(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="JPEG, HEIC, PNG or WebP.")],
) -> None:
    """A JSON line per photo: its features, and whether it would be used."""
    from hazegrid.cli import photos

    photos.photos(files)


def main() -> None:
    # The matrices are small: BLAS threads would only fight the services for the cores.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except Exception as error:
        from hazegrid.domain.errors import UserError
        from hazegrid.formats.envelope import Unreadable
        from hazegrid.pipeline.ingest.replies import ServiceFailed
        from hazegrid.runtime.console import say

        if not isinstance(error, UserError | OSError | Unreadable | ServiceFailed):
            raise
        say(f"Error: {error}", logging.ERROR)
        sys.exit(1)
