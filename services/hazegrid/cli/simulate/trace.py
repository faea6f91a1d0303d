"""`hazegrid simulate`."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from rich.progress import track

from hazegrid.cityfiles.tables import Table
from hazegrid.cli.files import replacing
from hazegrid.domain.errors import UserError, explain
from hazegrid.domain.region import zone_named
from hazegrid.runtime.console import REFUSALS_SHOWN, console, say
from hazegrid.tools.simulator.reports.fitting import Log, fit
from hazegrid.tools.simulator.reports.parameters import Crowd
from hazegrid.tools.simulator.reports.trace import Trace
from hazegrid.tools.simulator.reports.trace_file import write_trace
from hazegrid.tools.simulator.reports.validation import MEASURES, PAPER, validate

LOG_COLUMNS = ("user", "time", "place", "type")


def simulate(
    parameters: Path | None,
    participants: int,
    start: date,
    days: int,
    lying: float,
    seed: int,
    out: Path,
) -> None:
    try:
        text = parameters.read_text(encoding="utf-8-sig") if parameters else "{}"
        crowd = Crowd.model_validate_json(text)
    except ValidationError as error:
        raise UserError(f"{parameters}: {explain(error)}") from None
    except UnicodeError:
        raise UserError(f"{parameters} is not UTF-8 text") from None
    trace = Trace(crowd, participants, start, days, lying, seed)
    with replacing(out) as draft, draft.open("wb") as file:
        written = write_trace(crowd, trace.days(), file)
        *_, reports = track(written, "Simulating", total=days, console=console, transient=True)
    say(f"{reports:,} simulated reports are in {out}")


def fit_log(path: Path, timezone: str | None, seed: int, out: Path, plots: Path | None) -> None:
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
        # A tenth of each user's reports says nothing of how many they send.
        print(f"{name:22}{cells[0]:18}{cells[1] if row else '-':18}{paper:.3f}, on other data")
    if plots:
        from hazegrid.tools.simulator.reports.plots import save_plots

        save_plots(plots, log, crowd, by_user)


def read_log(path: Path, timezone: str | None) -> Log:
    """Days and time bins are those of the clock as written, unless a zone is given."""
    try:
        zone = zone_named(timezone) if timezone else None
    except ValueError as error:
        raise UserError(str(error)) from None
    rows, faults = [], []
    for row in Table(path, LOG_COLUMNS):
        try:
            user, written, place, kind = (row.cells[column] for column in LOG_COLUMNS)
            time = datetime.fromisoformat(written)
            time = time.astimezone(zone) if zone and time.tzinfo else time
        except KeyError as missing:
            faults.append(f"{row.ref}: {row.fault or f'{missing.args[0]} is missing'}")
        except (ValueError, OverflowError):
            faults.append(f"{row.ref}: time is {written[:40]!r}: write it as 2025-03-01 08:00")
        else:
            rows.append((user[:200], time.toordinal() - 1, time.hour // 3, place[:200], kind[:200]))
    if faults:
        say(f"{len(faults):,} rows left out:")
    for fault in faults[:REFUSALS_SHOWN]:
        say(f"  {fault}")
    if not rows:
        raise UserError(f"{path} holds no usable report")
    return Log(*(np.array(column) for column in zip(*rows, strict=True)))
