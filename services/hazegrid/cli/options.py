"""What the commands' options share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from hazegrid.runtime.settings import Settings


USUAL_DATA = Path("hazegrid-data")


def servers_data(help: str) -> Any:
    """The `--data` of a command that acts on a server."""
    shown = f"HAZEGRID_STORE, or else {USUAL_DATA}"
    return typer.Option(exists=True, file_okay=False, help=help, show_default=shown)


def check_writable(*paths: Path | None) -> None:
    """Before the work, rather than after it."""
    for path in filter(None, paths):
        if not path.parent.is_dir():
            raise typer.BadParameter(f"cannot write in {path.parent}: no folder is there")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise typer.BadParameter(f"cannot write in {path.parent}")


def load_settings(port: int | None = None, service: str | None = None) -> "Settings":
    from hazegrid.cli.logs import start_logging
    from hazegrid.runtime.settings import Settings

    settings = Settings.load()
    settings.port = settings.port if port is None else port
    start_logging(settings, service)
    return settings


def check_plots(plots: Path | None) -> None:
    check_writable(plots)
    if plots and plots.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("--plots should end in .png, .svg or .pdf")
