"""Changes to a folder, made together once all are ready."""

import filecmp
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hazegrid.domain.errors import UserError


class Drafts:
    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / ".importing"
        self._names: list[str] = []

    def of(self, name: str) -> Path:
        """Where to write the file's new content. With nothing written, the file is removed."""
        self._names.append(name)
        return self.scratch / name

    def keep(self, name: str) -> None:
        """The file stays as it is, after all."""
        self._names.remove(name)

    def commit(self) -> None:
        """In the order that they were drafted."""
        for name in self._names:
            draft, file = self.scratch / name, self.folder / name
            if not draft.exists():
                file.unlink(missing_ok=True)
            elif not file.exists():
                draft.replace(file)
            elif not filecmp.cmp(draft, file, shallow=False):
                shutil.copymode(file, draft)
                draft.replace(file)


@contextmanager
def drafting(folder: Path) -> Iterator[Drafts]:
    """A failure leaves the folder as it was, or leaves none if there was none."""
    is_new, drafts = not folder.exists(), Drafts(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".import.lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"another import is changing {folder}") from None
    try:
        with lock:
            shutil.rmtree(drafts.scratch, ignore_errors=True)  # of one that was killed
            drafts.scratch.mkdir()
            try:
                yield drafts
                drafts.commit()
            finally:
                shutil.rmtree(drafts.scratch, ignore_errors=True)
    except BaseException:
        if is_new:
            with suppress(OSError):
                (folder / ".import.lock").unlink(missing_ok=True)
                folder.rmdir()
        raise
