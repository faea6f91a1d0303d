"""`hazegrid backfill`, `repair`, `mute`, `retire` and `restore`."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from rich.progress import MofNCompleteColumn, Progress

from hazegrid.cityfiles.city_file import read_region
from hazegrid.cityfiles.past_batches import Dated, batches_of, records_of, replacements_in
from hazegrid.cli.past.server import Server, path_of
from hazegrid.domain.errors import UserError
from hazegrid.domain.past import Remaining, StatusSet, Withdrawn
from hazegrid.domain.records import Status
from hazegrid.domain.region import Region
from hazegrid.messages.progress import Outcome
from hazegrid.messages.public import Mode, Refusal
from hazegrid.pipeline.ingest.reporting import read_city
from hazegrid.runtime.console import console, list_refusals, run_with_progress, say

LOOK_SECONDS = 0.5


def backfill(server: Server, folder: Path, start: str | None, end: str | None) -> Region:
    own = read_region(folder)
    if (region := server.region(own.name)).timezone != own.timezone:
        raise UserError(f"{folder} is in {own.timezone}, but the server's is in {region.timezone}")
    period = _period(region, start, end)
    city = read_city(folder, region.model_copy(update={"hour_starts_at": region.first_hour.minute}))
    for note in city.notes:
        say(note)
    hours = range(max(period.start, city.hours.start), min(period.stop, city.hours.stop))
    if not hours:
        _report(region, Outcome(batch=""), city.refusals)
        raise UserError(f"{folder} has no readings{' in that period' if start or end else ''}")
    outcome = _load(server, region, "backfill", hours, records_of(city, hours))
    _report(region, outcome, city.refusals)
    _start_mending(server, region)
    return region


def repair(
    server: Server,
    region: Region,
    stations: Sequence[str],
    start: str,
    end: str | None,
    replacement: Path | None,
) -> None:
    hours, stations = _period(region, start, end), sorted({each.strip() for each in stations})
    records = replacements_in(replacement, region, stations, hours) if replacement else []
    path, period = path_of(region, "withdrawals"), {"station": stations, "start": start, "end": end}
    with console.status("Withdrawing"):
        count = sum(part.withdrawn for part in server.stretches("POST", path, Withdrawn, period))
    say(f"{region.name}: {count:,} hourly readings withdrawn")
    if records:
        hours = range(records[0][0], records[-1][0] + 1)
        _report(region, _load(server, region, "replacement", hours, records))
    _start_mending(server, region)


def set_status(
    server: Server, region: Region, stations: Sequence[str], status: Status, start: str | None
) -> None:
    stations = sorted({each.strip() for each in stations})
    query = {"station": stations, "status": status, "start": start}
    done = server.ask("POST", path_of(region, "statuses"), StatusSet, **query)
    for station in stations:
        change = f"{status} from {done.since:%F %H:%MZ}"
        say(f"{station} is {change if station in done.changed else f'{status} already'}.")


def _period(region: Region, start: str | None, end: str | None) -> range:
    hours = [0, region.hour_of(datetime.now(UTC)) + 1]
    for index, (option, written) in enumerate((("--start", start), ("--end", end))):
        try:
            hours[index] = hours[index] if written is None else region.hour_written(written)
        except ValueError as error:
            raise UserError(f"{option} is {written!r}: {error}") from None
    if not (period := range(*hours)):
        raise UserError(f"--start should be in an earlier hour than {'--end' if end else 'now'}")
    return period


def _load(
    server: Server, region: Region, mode: Mode, hours: range, records: Iterable[Dated]
) -> Outcome:
    outcome = Outcome(batch="")

    def send() -> Iterator[int]:
        for hour, batch in batches_of(region.name, mode, records):
            outcome.include(server.send(batch))
            yield hour

    run_with_progress(f"Loading {region.name}", hours, send())
    return outcome


def _report(region: Region, outcome: Outcome, unread: Sequence[Refusal] = ()) -> None:
    say(
        f"{region.name}: {outcome.used:,} records used, {outcome.duplicate:,} repeated, "
        f"{outcome.refused + len(unread):,} refused"
    )
    list_refusals([*unread, *outcome.refusals])


def _start_mending(server: Server, region: Region) -> None:
    if not server.ask("POST", path_of(region, "mending"), Remaining).done:
        say(f"The server is mending {region.name}, and will carry on if you stop watching.")


def watch_mending(server: Server, region: Region, over: threading.Event) -> None:
    columns, most = (*Progress.get_default_columns(), MofNCompleteColumn()), Counter[str]()
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as progress:
        task = progress.add_task("Mending", total=None)
        while not (left := server.ask("GET", path_of(region, "mending"), Remaining)).done:
            if left.failure:
                raise UserError(
                    f"mending has stopped: {left.failure}. The server tries again each hour; "
                    "to try now, run the command again"
                )
            stage = "Sampling" if left.to_sample else "Retraining" if left.retraining else "Mapping"
            most[stage] = total = max(most[stage], hours := left.to_sample or left.to_issue)
            progress.update(task, description=stage, total=total, completed=total - hours)
            if over.wait(LOOK_SECONDS):
                return
    say(f"The forest and the history of {region.name} are up to date.")
