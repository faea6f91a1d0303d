"""The entry point of the `hazegrid` command: gathers the commands, and prints their errors."""

import logging
import os
import signal
import sys

import typer

from hazegrid.cli import (
    analyse,
    cameras,
    evaluate,
    export,
    importing,
    notify,
    operate,
    past,
    photos,
    replay,
    serve,
    simulate,
    translate,
)
from hazegrid.domain.errors import UserError
from hazegrid.runtime.console import echo

app = typer.Typer(
    help="A live PM2.5 map on a 1 km grid, with honest intervals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (serve.demo, serve.serve, replay.replay, export.export, serve.run, photos.photos):
    app.command()(command)
app.command()(cameras.cameras)
app.command()(analyse.report)
app.command()(analyse.sites)
app.command()(translate.translate)
app.add_typer(notify.commands, name="notify")
app.add_typer(simulate.commands, name="simulate")
app.add_typer(operate.commands)
app.add_typer(importing.commands)
app.add_typer(past.commands)
app.add_typer(evaluate.commands, name="evaluate")


def use_one_blas_thread() -> None:
    """Limits BLAS to one thread, if numpy is not yet imported, here and in child processes.

    The matrices are small, so more threads would only compete with the services for the cores.
    """
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")


def main() -> None:
    """Runs the command. A failure that the user can act on is printed without a traceback."""
    use_one_blas_thread()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except Exception as error:
        from hazegrid.formats.envelope import Unreadable
        from hazegrid.pipeline.ingest.replies import ServiceFailed

        if not isinstance(error, UserError | OSError | Unreadable | ServiceFailed):
            raise
        for problem in error.args if isinstance(error, UserError) else [error]:
            echo(f"Error: {problem}", logging.ERROR)
        sys.exit(1)
