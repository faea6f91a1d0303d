"""`hazegrid evaluate map`."""

import tempfile
from pathlib import Path

from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.city_file import read_region
from hazegrid.cli.files import replacing
from hazegrid.domain.errors import UserError
from hazegrid.runtime.console import console, say, with_progress
from hazegrid.storage.store import FolderStore
from hazegrid.tools.evaluation.map.experiment import Experiment
from hazegrid.tools.evaluation.map.recording import Recorder, Recording
from hazegrid.tools.evaluation.map.records import Sites
from hazegrid.tools.evaluation.map.report import answer
from hazegrid.tools.evaluation.map.report.page import page
from hazegrid.tools.evaluation.map.results import Evaluation
from hazegrid.tools.evaluation.map.summary import summarise

USUAL_DAYS = 60
LONE_DAYS = 366  # one station is quick to replay, and needs every photo that it has


def evaluate_map(folder: Path, out: Path, days: int | None, rivals: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="hazegrid-") as scratch:
        experiment = Experiment(_record(folder, days, Path(scratch)), rivals)
        columns = (
            SpinnerColumn(),
            "Replaying the folds",
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=console, refresh_per_second=2) as progress:
            task = progress.add_task("", total=experiment.steps)
            for _ in experiment.run(Path(scratch)):
                progress.advance(task)
    found, figures = summarise(experiment), out.with_suffix(".json")
    with replacing(figures) as draft:
        draft.write_text(found.model_dump_json(indent=1) + "\n", encoding="utf-8")
    with replacing(out) as draft:
        draft.write_text(page(found), encoding="utf-8")
    _print(found)
    say(f"The report is in {out}, and its figures are in {figures}")


def _record(folder: Path, days: int | None, scratch: Path) -> Recording:
    region = read_region(folder)
    with console.status("Reading the city"):
        city = City(folder, region)
    for note in city.notes:
        say(note)
    recorder = Recorder(city, FolderStore(scratch / "features"))
    sites = Sites.of(recorder.recording)
    if not city.hours or not len(sites.stations):
        cause = f": {city.refusals[0].record}: {city.refusals[0].reason}" if city.refusals else ""
        raise UserError(f"{folder} has no usable {'stations' if city.hours else 'readings'}{cause}")
    days = days or (USUAL_DAYS if len(set(sites.stations)) > 1 else LONE_DAYS)
    hours = city.hours[-24 * days :]
    for _ in with_progress(f"Checking {city.region.name}", hours, recorder.record(hours)):
        pass
    return recorder.recording


def _print(found: Evaluation) -> None:
    print(*answer.cautions(found), answer.headline(found), *answer.findings(found), sep="\n")
    print(f"\n{'Method':28}{'MAE':>7}{'RMSE':>8}{'F1':>7}")
    for name in answer.ranked(found.held_out):
        mae, rmse, f1 = (
            found.held_out.methods[name].overall[m].value for m in ("mae", "rmse", "f1")
        )
        print(f"{name:28}{mae:7.2f}{rmse:8.2f}{f1:7.3f}")
    if parts := [*found.parts, *found.crowd]:
        print(f"\n{'Part':28}{'MAE':>7}")
    for part in parts:
        verdict = answer.earning(part, found.rebuilds)
        print(f"{part.name:28}{part.overall['mae'].value:7.2f}  {verdict}")
