"""What the command shows: progress and refusals, on standard error."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

from hazegrid.messages.public import Refusal

REFUSALS_SHOWN = 10

# Users' text is printed as it is, never as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
logger = logging.getLogger("hazegrid.console")


def say(text: str, level: int = logging.INFO) -> None:
    if console.quiet:  # standard error is for JSON lines
        logger.log(level, "%s", text)
    console.print(printable(text))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def with_progress(label: str, hours: range, done: Iterable[int]) -> Iterator[int]:
    """Passes the finished hours on, behind a progress bar."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("hours"))
    with Progress(*columns, console=console, disable=not hours, refresh_per_second=4) as progress:
        task = progress.add_task(label, total=len(hours))
        for hour in done:
            progress.update(task, completed=hour - hours.start + 1)
            yield hour
        progress.update(task, completed=len(hours))


def run_with_progress(label: str, hours: range, done: Iterable[int]) -> None:
    for _ in with_progress(label, hours, done):
        pass


def list_refusals(refusals: Sequence[Refusal]) -> None:
    for refusal in refusals[:REFUSALS_SHOWN]:
        say(f"  {refusal.record}: {refusal.reason}")
    if len(refusals) > REFUSALS_SHOWN:
        say("  and more")
