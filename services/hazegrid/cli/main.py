"""The commands and their options. Each imports its work late, so that `--help` is quick."""

import logging
import os
import signal
import sys
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hazegrid.cli.settings import Settings

app = typer.Typer(
    help="A live PM2.5 map on a 1 km grid, with honest intervals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
simulator = typer.Typer(no_args_is_help=True)
app.add_typer(simulator, name="simulate")

MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
ServiceName = StrEnum("ServiceName", "ingest features crowd grid learner rebuild fuser api")
Lying = StrEnum("Lying", "RANDOM TOGETHER")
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

    serve.demo(_settings(port), data)


@app.command()
def serve(
    cities: Annotated[list[Path], typer.Argument(metavar="CITY...", help="City folders.")],
    port: Port = None,
    data: Annotated[
        Path, typer.Option(file_okay=False, help="Where state and history are kept.")
    ] = Path("hazegrid-data"),
) -> None:
    """All services, live, in one process."""
    from hazegrid.cli import serve

    serve.serve(_settings(port), cities, data)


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
    _check_writable(out)
    if kafka and data:
        raise typer.BadParameter("--kafka keeps its data in HAZEGRID_STORE, not in --data")
    if not (out or serve or data or kafka):
        raise typer.BadParameter(
            "the map would go nowhere: give --serve, --data, or --at and --out"
        )
    from hazegrid.cli import replay

    replay.replay(_settings(port), city, data, at, out, serve, kafka)


@app.command()
def run(service: ServiceName, port: Port = None) -> None:
    """One service on Kafka, configured by HAZEGRID_* variables."""
    from hazegrid.cli import run

    run.run(_settings(port), service.value)


@app.command()
def photos(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="JPEG, HEIC, PNG or WebP.")],
) -> None:
    """A JSON line per photo: its features, and whether it would be used."""
    from hazegrid.cli import photos

    photos.photos(files)


@simulator.callback(invoke_without_command=True)
def simulate(
    context: typer.Context,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The trace; with --fit, parameters.")
    ] = None,
    participants: Annotated[int, typer.Option(min=1, max=20_000_000)] = 1000,
    days: Annotated[int, typer.Option(min=1, max=3660)] = 7,
    start: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], help="The first date.")] = MONDAY,
    lie_probability: Annotated[float, typer.Option(min=0, max=1)] = 0.0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    parameters: Annotated[
        Path | None, typer.Option(metavar="JSON", help="Participation, places, bins and types.")
    ] = None,
    fit: Annotated[
        Path | None,
        typer.Option(metavar="LOG", help="Learn parameters from a CSV of user, time, place, type."),
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="With --fit: the log's local zone.")] = None,
    plots: Annotated[
        Path | None, typer.Option(dir_okay=False, help="With --fit: a PNG, SVG or PDF to draw.")
    ] = None,
) -> None:
    """A simulated crowd's reports, by PS-Sim; or its parameters, learned from a real log."""
    if context.invoked_subcommand:
        _refuse_given(context, "is for a trace; a city's options go after `city`", *context.params)
        return
    if not out:
        raise typer.BadParameter("--out is missing")
    _check_writable(out, plots)
    if (timezone or plots) and not fit:
        raise typer.BadParameter("--timezone and --plots go with --fit")
    if plots and plots.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("--plots should end in .png, .svg or .pdf")
    if out.resolve() in (path.resolve() for path in (fit, parameters) if path):
        raise typer.BadParameter("--out would overwrite the input")
    if start.year > 9000:
        raise typer.BadParameter("--start is too far ahead")
    from hazegrid.cli import simulate

    if fit:
        simulate.fit_log(fit, timezone, seed, out, plots)
    else:
        simulate.simulate(parameters, participants, start.date(), days, lie_probability, seed, out)


@simulator.command()
def city(
    context: typer.Context,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write a new city folder.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="URL", help="Send it live, with HAZEGRID_TOKEN.")
    ] = None,
    kafka: Annotated[bool, typer.Option("--kafka", help="Send it to the ingest topic.")] = False,
    stations: Annotated[int, typer.Option(min=1, max=500)] = 24,
    participants: Annotated[int, typer.Option(min=1, max=20_000)] = 100,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    days: Annotated[int, typer.Option(min=1, max=366, help="With --out.")] = 7,
    until_now: Annotated[
        bool, typer.Option("--until-now", help="With --out: end at this hour, to be served.")
    ] = False,
    over: Annotated[
        Path | None,
        typer.Option(metavar="CITY", help="With --out: use this real city's last days."),
    ] = None,
    keep: Annotated[int, typer.Option(min=1, help="With --over: the stations left visible.")] = 9,
    rate: Annotated[float, typer.Option(min=0.01, help="Live: the most messages a second.")] = 20,
    seconds: Annotated[float | None, typer.Option(min=0, help="Live: stop after these.")] = None,
    liars: Annotated[float, typer.Option(min=0, max=1, help="The share of devices.")] = 0.0,
    lying: Annotated[Lying, typer.Option(help="Each alone, or one story a day.")] = Lying.RANDOM,
    burst: Annotated[
        int, typer.Option(min=0, max=10_000, help="New devices that claim smoke in one cell.")
    ] = 0,
) -> None:
    """A whole city with its crowd; or a crowd laid over a real city."""
    if (out is not None) + (to is not None) + kafka != 1:
        raise typer.BadParameter("give one of --out, --to and --kafka")
    if out:
        _refuse_given(context, "goes with --to or --kafka", "rate", "seconds")
    else:
        _refuse_given(context, "goes with --out", "days", "until_now", "over")
    if over:
        _refuse_given(context, "does not go with --over", "stations", "participants", "until_now")
    else:
        _refuse_given(context, "goes with --over", "keep")
    if not liars:
        _refuse_given(context, "needs --liars", "lying")
    from hazegrid.cli import simulate_city
    from hazegrid.simulator.phones import Dishonesty

    lies = Dishonesty(liars, lying is Lying.TOGETHER, burst)
    if out and over:
        simulate_city.write_over(out, over, keep, days, seed, lies)
    elif out:
        simulate_city.write(out, stations, participants, days, until_now, seed, lies)
    else:
        simulate_city.send(_settings(None), to, stations, participants, rate, seconds, seed, lies)


def _refuse_given(context: typer.Context, fault: str, *names: str) -> None:
    """An option that would be ignored is a mistake."""
    for name in names:
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
            raise typer.BadParameter(f"--{name.replace('_', '-')} {fault}")


evaluate = typer.Typer(help="Repeat a paper's experiment.", no_args_is_help=True)
app.add_typer(evaluate, name="evaluate")


@evaluate.command()
def fusion(
    plots: Annotated[Path, typer.Option(dir_okay=False, help="A PNG, SVG or PDF to draw.")] = Path(
        "fusion.png"
    ),
    seed: Annotated[int, typer.Option(min=0, help="Of the first world.")] = 0,
    worlds: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    updates: Annotated[int, typer.Option(min=1, max=1000, help="In each world.")] = 30,
) -> None:
    """Accuracy and time of fusion, on simulated sensors that drift."""
    _check_writable(plots)
    if plots.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("--plots should end in .png, .svg or .pdf")
    from hazegrid.cli import evaluate

    evaluate.fusion(seed, worlds, updates, plots)


def _check_writable(*paths: Path | None) -> None:
    """Before the work, rather than after it."""
    for path in filter(None, paths):
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise typer.BadParameter(f"cannot write in {path.parent}")


def _settings(port: int | None) -> "Settings":
    from hazegrid.cli.settings import Settings

    settings = Settings.load()
    settings.port = settings.port if port is None else port
    logging.basicConfig(
        level=settings.log_level.upper(), format="%(asctime)s %(levelname)s %(name)s: %(message)s"
    )
    return settings


def main() -> None:
    # The matrices are small: BLAS threads would only fight the services for the cores.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except Exception as error:
        from hazegrid.cli.console import say
        from hazegrid.domain.faults import UserError
        from hazegrid.ingest.courier import ServiceFailed
        from hazegrid.sealed import Unreadable

        if not isinstance(error, UserError | OSError | Unreadable | ServiceFailed):
            raise
        say(f"Error: {error}")
        sys.exit(1)
