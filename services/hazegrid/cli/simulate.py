"""The commands `hazegrid simulate` (a crowd's reports) and `hazegrid simulate city` (a city)."""

from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import ValidationError
from rich.progress import track
from typer import BadParameter, Context, Option, Typer

from hazegrid.cli.files import new_folder, replacing
from hazegrid.cli.options import check_plots, check_writable, load_settings
from hazegrid.domain.errors import UserError, explain
from hazegrid.runtime.console import console, echo, run_with_progress

if TYPE_CHECKING:
    from hazegrid.tools.simulator.city import SimulatedCity
    from hazegrid.tools.simulator.phones import Dishonesty, Phones
    from hazegrid.tools.simulator.scenario import Scenario

commands = Typer(no_args_is_help=True)

MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
MAX_START_YEAR = 9000
MAX_PARTICIPANT_DAYS = 250_000  # about a million photos
# The hours in which a burst of false reports may come: late, so that the map can learn first.
BURST_HOURS = slice(-48, -6)
Lying = StrEnum("Lying", "RANDOM TOGETHER")


@commands.callback(invoke_without_command=True)
def simulate(
    context: Context,
    out: Annotated[
        Path | None, Option(dir_okay=False, help="The reports' file; with --fit, the parameters'.")
    ] = None,
    participants: Annotated[int, Option(min=1, max=20_000_000)] = 1000,
    days: Annotated[int, Option(min=1, max=3660)] = 7,
    start: Annotated[datetime, Option(formats=["%Y-%m-%d"], help="The first date.")] = MONDAY,
    lie_probability: Annotated[float, Option(min=0, max=1)] = 0.0,
    seed: Annotated[int, Option(min=0)] = 0,
    parameters: Annotated[
        Path | None, Option(metavar="JSON", help="Participation, places, bins and types.")
    ] = None,
    fit: Annotated[
        Path | None,
        Option(metavar="LOG", help="Learn parameters from a CSV of user, time, place, type."),
    ] = None,
    timezone: Annotated[str | None, Option(help="With --fit: the log's local zone.")] = None,
    plots: Annotated[
        Path | None, Option(dir_okay=False, help="With --fit: a PNG, SVG or PDF to draw.")
    ] = None,
) -> None:
    """Simulate a crowd's reports with PS-Sim, or fit its parameters to a real log."""
    if context.invoked_subcommand:
        _refuse_given(context, "is for a trace; a city's options go after `city`", *context.params)
        return
    if not out:
        raise BadParameter("--out is missing")
    check_writable(out)
    check_plots(plots)
    if (timezone or plots) and not fit:
        raise BadParameter("--timezone and --plots go with --fit")
    if out.resolve() in (path.resolve() for path in (fit, parameters) if path):
        raise BadParameter("--out would overwrite the input")
    if start.year > MAX_START_YEAR:
        raise BadParameter("--start is too far ahead")
    if fit:
        _fit_log(fit, timezone, seed, out, plots)
        return
    from hazegrid.tools.simulator.reports.parameters import CrowdParameters
    from hazegrid.tools.simulator.reports.trace import Trace
    from hazegrid.tools.simulator.reports.trace_file import write_trace

    try:
        text = parameters.read_text(encoding="utf-8-sig") if parameters else "{}"
        crowd = CrowdParameters.model_validate_json(text)
    except ValidationError as error:
        raise UserError(f"{parameters}: {explain(error)}") from None
    except UnicodeError:
        raise UserError(f"{parameters} is not UTF-8 text") from None
    trace = Trace(crowd, participants, start.date(), days, lie_probability, seed)
    with replacing(out) as draft, draft.open("wb") as file:
        written = write_trace(crowd, trace.days(), file)
        *_, reports = track(written, "Simulating", total=days, console=console, transient=True)
    echo(f"{reports:,} simulated reports are in {out}")


def _fit_log(path: Path, timezone: str | None, seed: int, out: Path, plots: Path | None) -> None:
    """Fits PS-Sim's parameters to a log, writes them, and prints the fit on held-out reports."""
    from hazegrid.tools.simulator.reports.fitting import fit
    from hazegrid.tools.simulator.reports.log_file import read_log
    from hazegrid.tools.simulator.reports.validation import MEASURES, PAPER, validate

    whole = read_log(path, timezone)
    log = whole.without_outliers()
    crowd, by_user = fit(log), validate(log, by_user=True, seed=seed)
    by_report = validate(log, by_user=False, seed=seed)
    with replacing(out) as draft:
        draft.write_text(crowd.model_dump_json(indent=1) + "\n", encoding="utf-8")
    print(f"{len(log):,} reports; {len(whole) - len(log):,} more left out as outliers")
    print(f"mlog {crowd.mlog}, sdlog {crowd.sdlog}")
    print(f"{'Correlation (RMSE)':22}{'users held out':18}{'reports held out':18}the paper's")
    for row, (name, paper) in enumerate(zip(MEASURES, PAPER, strict=True)):
        cells = [f"{a[row].correlation:.3f} ({a[row].rmse:.4f})" for a in (by_user, by_report)]
        # The first row is reports per user, which a held-out tenth of the reports cannot show.
        print(f"{name:22}{cells[0]:18}{cells[1] if row else '-':18}{paper:.3f}, on other data")
    if plots:
        from hazegrid.tools.simulator.reports.plots import save_plots

        save_plots(plots, log, crowd, by_user)


@commands.command()
def city(
    context: Context,
    out: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Write a new city folder.")
    ] = None,
    to: Annotated[
        str | None, Option(metavar="URL", help="Send it live, with HAZEGRID_TOKEN.")
    ] = None,
    kafka: Annotated[bool, Option("--kafka", help="Send it to the ingest topic.")] = False,
    stations: Annotated[int, Option(min=1, max=500)] = 24,
    participants: Annotated[int, Option(min=1, max=20_000)] = 100,
    seed: Annotated[int, Option(min=0)] = 0,
    days: Annotated[int, Option(min=1, max=366, help="With --out: the days to write.")] = 7,
    until_now: Annotated[
        bool, Option("--until-now", help="With --out: end at this hour, to be served.")
    ] = False,
    over: Annotated[
        Path | None, Option(metavar="CITY", help="With --out: use this real city's last days.")
    ] = None,
    keep: Annotated[int, Option(min=1, help="With --over: the stations left visible.")] = 9,
    rate: Annotated[float, Option(min=0.01, help="Live: the most messages a second.")] = 20,
    seconds: Annotated[float | None, Option(min=0, help="Live: when to stop.")] = None,
    liars: Annotated[float, Option(min=0, max=1, help="The share of devices that lie.")] = 0.0,
    lying: Annotated[Lying, Option(help="Whether liars act in concert.")] = Lying.RANDOM,
    burst: Annotated[
        int, Option(min=0, max=10_000, help="New devices that claim smoke in one cell.")
    ] = 0,
) -> None:
    """Simulate a whole city with its crowd, or add a simulated crowd to a real city."""
    if (out is not None) + (to is not None) + kafka != 1:
        raise BadParameter("give one of --out, --to and --kafka")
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
    from hazegrid.cityfiles.city_file import read_region
    from hazegrid.pipeline.ingest.reporting import read_city
    from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
    from hazegrid.tools.simulator.live import since_morning
    from hazegrid.tools.simulator.overlay import Overlay
    from hazegrid.tools.simulator.phones import Dishonesty, Phones

    lies, now = Dishonesty(liars, lying is Lying.TOGETHER, burst), datetime.now(UTC)
    if out and over:
        region = read_region(over)
        with new_folder(out) as draft:
            real = read_city(over, region)
            if len(real.hours) < 24 * days:
                raise UserError(f"{over} has {len(real.hours):,} hours of readings: lower --days")
            hours = real.hours[-24 * days :]
            _write_city(draft, Overlay(real, hours, keep, seed), hours, seed, lies)
        echo(f"{region.name} with {keep} stations and a simulated crowd is in {out}")
    elif out:
        if participants * days > MAX_PARTICIPANT_DAYS:
            limit = f"{MAX_PARTICIPANT_DAYS:,}"
            raise UserError(f"--participants × --days is over {limit}: lower either")
        first = REGION.hour_of(now) - 24 * days if until_now else REGION.hour_of(START)
        with new_folder(out) as draft:
            simulated = SimulatedCity(REGION, stations, seed, participants)
            _write_city(draft, simulated, range(first, first + 24 * days), seed, lies)
        command = "serve" if until_now else "replay"
        echo(f"A simulated city is in {out}. `hazegrid {command}` plays it.")
    else:
        # Each run gets new devices, or it would repeat the photos of a folder or an earlier run.
        crowd = f"live-{now:%Y%m%d%H%M%S}"
        simulated = SimulatedCity(REGION, stations, seed, participants, crowd=crowd)
        past = since_morning(REGION, now)
        phones = Phones(simulated, seed, lies, burst_in=past)
        _send_city(simulated, phones, past.start, to, rate, seconds)


def _write_city(
    folder: Path, city: "Scenario", hours: range, seed: int, lies: "Dishonesty"
) -> None:
    from hazegrid.tools.simulator.folder import write_folder
    from hazegrid.tools.simulator.phones import Phones

    phones = Phones(city, seed, lies, burst_in=hours[BURST_HOURS])
    run_with_progress("Simulating", hours, write_folder(folder, city, phones, hours))


def _send_city(
    city: "SimulatedCity",
    phones: "Phones",
    first: int,
    url: str | None,
    rate: float,
    seconds: float | None,
) -> None:
    """Sends a simulated city's records to the server at `url`, or else to the ingest topic.

    It starts at the hour `first`, and sends at most `rate` messages a second. It stops after
    `seconds`, or on Ctrl-C.
    """
    from hazegrid.cli import wiring
    from hazegrid.storage.regions import find_region
    from hazegrid.tools.simulator.live import Destination, TimeIsUp, Timer, send_live
    from hazegrid.tools.simulator.to_server import START_A_SERVER, ServerDestination
    from hazegrid.tools.simulator.to_topic import TopicDestination

    settings, timer = load_settings(), Timer(seconds)
    to: Destination
    with ExitStack() as stack:
        if url is not None:
            if not settings.token:
                raise UserError("set HAZEGRID_TOKEN to the server's operator token")
            to = ServerDestination(url, settings.token.get_secret_value().strip(), timer, echo)
        else:
            bus, store = stack.enter_context(wiring.on_kafka(settings))
            if not find_region(store, city.region.name):
                raise UserError(f"these services do not know the simulated city: {START_A_SERVER}")
            to = TopicDestination(bus, city.region)
        echo(f"Sending from {city.region.start_of(first):%F %H:%MZ} on. Ctrl-C stops it.")
        sent = Counter(batches=0, reports=0, photos=0)
        with suppress(TimeIsUp, KeyboardInterrupt), console.status("Sending") as status:
            for kind in send_live(city, phones, first, to, rate, timer):
                sent[kind] += 1
                status.update(f"Sent {_listed(sent)}")
        echo(f"Sent {_listed(sent)}")
    if isinstance(to, ServerDestination) and to.refused:
        echo(f"Refused: {_listed(to.refused)}")


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _refuse_given(context: Context, cause: str, *names: str) -> None:
    """Raises `BadParameter` if the user gave any of the named options, which would be ignored.

    The message is the option's name, followed by `cause`.
    """
    for name in names:
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
            raise BadParameter(f"--{name.replace('_', '-')} {cause}")
