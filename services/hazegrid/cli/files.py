"""Writes output files and folders under temporary names, and renames them once complete."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from hazegrid.domain.errors import UserError


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yields a temporary path, which is renamed to `out` if the block succeeds.

    If `out` is a pipe, a device or a symbolic link, it yields `out` itself.
    """
    if out.is_symlink() or (out.exists() and not out.is_file()):
        yield out
        return
    draft = out.with_name(f".{out.name}.partial")
    try:
        yield draft
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_text(out: Path) -> Iterator[TextIO]:
    """Yields a UTF-8 text file for a CSV writer, which replaces `out` if the block succeeds."""
    with replacing(out) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        yield file


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Yields a temporary folder, which is renamed to `out` if the block succeeds.

    Raises `UserError` if `out` exists and is not empty.
    """
    out = out.resolve()
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty: name a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        (draft := Path(scratch) / "partial").mkdir()
        yield draft
        draft.replace(out)
