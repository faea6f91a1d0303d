"""The `hazegrid evaluate` commands, which measure the accuracy of a map and of sensor fusion."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn, track
from typer import BadParameter, Option, Typer

from hazegrid.cli.files import replacing
from hazegrid.cli.options import CityPath, check_plots, check_writable, load_settings
from hazegrid.domain.errors import UserError
from hazegrid.runtime.console import console, echo, run_with_progress

if TYPE_CHECKING:
    from hazegrid.tools.evaluation.map.recording import Recording
    from hazegrid.tools.evaluation.map.results import Evaluation

USUAL_DAYS = 60
ONE_STATION_DAYS = 366  # one station is quick to replay, and needs every photo that it has

commands = Typer(help="Measure the map, or repeat a paper's experiment.", no_args_is_help=True)


@commands.command("map")
def map_(
    city: CityPath,
    out: Annotated[
        Path, Option(dir_okay=False, help="The report. Its figures go beside it, as JSON.")
    ] = Path("evaluation.html"),
    days: Annotated[
        int | None,
        Option(min=1, max=366, help="Use the last days: by default 60, or 366 for one station."),
    ] = None,
    rivals: Annotated[bool, Option(help="Train the other learners too.")] = True,
) -> None:
    """Measure how accurate a city's map and forecasts are, at stations that are hidden from it."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("--out should end in .html")
    if (figures := out.with_suffix(".json")).is_dir():
        raise BadParameter(f"the figures go in {figures}, which is a folder")
    check_writable(out, figures)
    from hazegrid.tools.evaluation.map.experiment import Experiment
    from hazegrid.tools.evaluation.map.report.page import page
    from hazegrid.tools.evaluation.map.summary import summarise

    columns = SpinnerColumn(), "Replaying the folds", MofNCompleteColumn(), TimeElapsedColumn()
    with tempfile.TemporaryDirectory(prefix="hazegrid-") as scratch:
        experiment = Experiment(_record(city, days, Path(scratch)), rivals)
        with Progress(*columns, console=console, refresh_per_second=2) as progress:
            task = progress.add_task("", total=experiment.steps)
            for _ in experiment.run(Path(scratch)):
                progress.advance(task)
    found = summarise(experiment)
    with replacing(figures) as draft:
        draft.write_text(found.model_dump_json(indent=1) + "\n", encoding="utf-8")
    with replacing(out) as draft:
        draft.write_text(page(found), encoding="utf-8")
    _print_results(found)
    _print_forecasts(found)
    echo(f"The report is in {out}, and its figures are in {figures}")


def _record(folder: Path, days: int | None, scratch: Path) -> "Recording":
    """Validates a city's last `days` of records, and returns them as a recording.

    Every cross-validation fold replays this recording, so the records are validated only once.
    """
    from hazegrid.cityfiles.city_file import read_region
    from hazegrid.pipeline.features.network import NETWORK
    from hazegrid.pipeline.ingest.reporting import read_city
    from hazegrid.storage.store import FolderStore
    from hazegrid.tools.evaluation.map.recording import Recorder
    from hazegrid.tools.evaluation.map.records import Sites

    city = read_city(folder, read_region(folder))
    for note in city.notes:
        echo(note)
    recorder = Recorder(city, FolderStore(scratch / "features"))
    sites = Sites.of(recorder.recording)
    if not city.hours or not len(sites.stations):
        cause = f": {city.refusals[0].record}: {city.refusals[0].reason}" if city.refusals else ""
        raise UserError(f"{folder} has no usable {'stations' if city.hours else 'readings'}{cause}")
    days = days or (USUAL_DAYS if len(set(sites.stations)) > 1 else ONE_STATION_DAYS)
    hours = city.hours[-24 * days :]
    if city.has_phone_photos(hours):
        NETWORK.install(load_settings().photo_network)
    run_with_progress(f"Checking {city.region.name}", hours, recorder.record(hours))
    return recorder.recording


def _print_results(found: "Evaluation") -> None:
    from hazegrid.tools.evaluation.map.report import conclusions

    print(
        *conclusions.cautions(found),
        conclusions.headline(found),
        *conclusions.findings(found),
        sep="\n",
    )
    print(f"\n{'Method':28}{'MAE':>7}{'RMSE':>8}{'F1':>7}")
    for name in conclusions.ranked(found.held_out):
        scores = found.held_out.methods[name].overall
        mae, rmse, f1 = (scores[metric].value for metric in ("mae", "rmse", "f1"))
        print(f"{name:28}{mae:7.2f}{rmse:8.2f}{f1:7.3f}")
    if parts := [*found.parts, *found.crowd]:
        print(f"\n{'Part':28}{'MAE':>7}")
    for part in parts:
        verdict = conclusions.verdict_on(part, found.rebuilds)
        print(f"{part.name:28}{part.overall['mae'].value:7.2f}  {verdict}")


def _print_forecasts(found: "Evaluation") -> None:
    from hazegrid.tools.evaluation.map.report import forecasts

    print("", *forecasts.cautions(found), forecasts.headline(found), sep="\n")
    if not (results := found.forecasts):
        return
    print(*forecasts.findings(results), sep="\n")
    for heads, rows in (
        (forecasts.LEAD_HEADS, [*forecasts.lead_rows(results)]),
        (forecasts.EPISODE_HEADS, [*forecasts.episode_rows(results)]),
    ):
        if rows:
            print()
            for name, *cells in (heads, *rows):
                widths = (max(len(head), 7) + 2 for head in heads[1:])
                print(f"{name:12}", *map(str.rjust, cells, widths), sep="")


@commands.command()
def fusion(
    plots: Annotated[Path, Option(dir_okay=False, help="A PNG, SVG or PDF to draw.")] = Path(
        "fusion.png"
    ),
    seed: Annotated[int, Option(min=0, help="The seed of the first simulated world.")] = 0,
    worlds: Annotated[int, Option(min=1, max=1000)] = 10,
    updates: Annotated[int, Option(min=1, max=1000, help="Updates in each world.")] = 30,
) -> None:
    """Measure the accuracy and speed of sensor fusion, on simulated sensors that drift."""
    check_plots(plots)
    import numpy as np

    from hazegrid.tools.evaluation import fusion as experiment
    from hazegrid.tools.evaluation.fusion_plots import save_plots

    seeds = track(range(seed, seed + worlds), "Simulating", console=console, transient=True)
    accuracies = np.array([experiment.accuracies(each, updates) for each in seeds])
    means = dict(zip(experiment.METHODS, accuracies.mean(axis=1).T, strict=True))
    print(f"Simulated: {worlds} worlds of {experiment.SENSORS} sensors, {updates} updates each")
    print(f"{'Accuracy, %':20}{'mean':>6}{'worst':>7}{'best':>6}")
    for method, each in means.items():
        beaten = f"  beaten in {(means[experiment.OURS] > each).sum()} of {worlds}"
        figures = f"{method:20}{each.mean():6.1f}{each.min():7.1f}{each.max():6.1f}"
        print(figures + beaten * (method in experiment.RIVALS))
    gaps = means[experiment.TRUE] - means[experiment.OURS]
    print(
        f"Below the true network by {gaps.mean():.2f} points (the aim is at most "
        f"{experiment.ALLOWED_GAP:g}); by world, {gaps.min():.2f} to {gaps.max():.2f}"
    )

    timings = experiment.timings(seed, experiment.SIZES)
    print(f"\n{'Sensors':>7}{'incremental, ms':>17}{'exact search, ms':>18}")
    for sensors, seconds in timings.incremental.items():
        exact = f"{1000 * timings.exact[sensors]:.0f}" if sensors in timings.exact else "-"
        print(f"{sensors:7}{1000 * seconds:17.0f}{exact:>18}")
    print(f"Time grows as sensors to the power {timings.exponent:.2f}")
    save_plots(plots, accuracies, timings)
    echo(f"The plots are in {plots}")
