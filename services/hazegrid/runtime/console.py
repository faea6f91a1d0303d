"""Prints the commands' messages, progress bars and refusals on standard error."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

if TYPE_CHECKING:  # every command imports this module, so it must be quick to load
    from hazegrid.messages.public import Refusal

REFUSALS_SHOWN = 10

# Users' text is printed as it is, never as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
logger = logging.getLogger("hazegrid.console")


def echo(text: str, level: int = logging.INFO) -> None:
    """Prints a line for the user, or logs it at `level` if logs are written as JSON."""
    if console.quiet:  # standard error is for JSON lines
        logger.log(level, "%s", text)
    console.print(printable(text))


def printable(text: str) -> str:
    """Escapes control characters, so that text from a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def with_progress(label: str, hours: range, done: Iterable[int]) -> Iterator[int]:
    """Yields each hour number from `done`, and advances a progress bar that spans `hours`."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("hours"))
    with Progress(*columns, console=console, disable=not hours, refresh_per_second=4) as progress:
        task = progress.add_task(label, total=len(hours))
        for hour in done:
            progress.update(task, completed=hour - hours.start + 1)
            yield hour
        progress.update(task, completed=len(hours))


def run_with_progress(label: str, hours: range, done: Iterable[int]) -> None:
    """Runs the lazy iterable `done` to its end, behind a progress bar that spans `hours`."""
    for _ in with_progress(label, hours, done):
        pass


def list_refusals(refusals: Sequence["Refusal"]) -> None:
    for refusal in refusals[:REFUSALS_SHOWN]:
        echo(f"  {refusal.record}: {refusal.reason}")
    if len(refusals) > REFUSALS_SHOWN:
        echo("  and more")
