"""The options of `hazegrid simulate`."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hazegrid.cli.options import check_plots, check_writable, load_settings

simulator = typer.Typer(no_args_is_help=True)

MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
Lying = StrEnum("Lying", "RANDOM TOGETHER")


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
    check_writable(out)
    check_plots(plots)
    if (timezone or plots) and not fit:
        raise typer.BadParameter("--timezone and --plots go with --fit")
    if out.resolve() in (path.resolve() for path in (fit, parameters) if path):
        raise typer.BadParameter("--out would overwrite the input")
    if start.year > 9000:
        raise typer.BadParameter("--start is too far ahead")
    from hazegrid.cli.simulate import trace

    if fit:
        trace.fit_log(fit, timezone, seed, out, plots)
    else:
        trace.simulate(parameters, participants, start.date(), days, lie_probability, seed, out)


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
    from hazegrid.cli.simulate import city as simulate_city
    from hazegrid.tools.simulator.phones import Dishonesty

    lies = Dishonesty(liars, lying is Lying.TOGETHER, burst)
    if out and over:
        simulate_city.write_over(out, over, keep, days, seed, lies)
    elif out:
        simulate_city.write(out, stations, participants, days, until_now, seed, lies)
    else:
        simulate_city.send(load_settings(), to, stations, participants, rate, seconds, seed, lies)


def _refuse_given(context: typer.Context, fault: str, *names: str) -> None:
    """An option that would be ignored is a mistake."""
    for name in names:
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
            raise typer.BadParameter(f"--{name.replace('_', '-')} {fault}")
