"""Output files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yields a draft that becomes the file once whole. A pipe or a link is written through."""
    if out.is_symlink() or (out.exists() and not out.is_file()):
        yield out
        return
    draft = out.with_name(f".{out.name}.partial")
    try:
        yield draft
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
