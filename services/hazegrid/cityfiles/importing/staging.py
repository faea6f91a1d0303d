"""Stages changes to a folder's files, and applies them together once all are ready."""

import filecmp
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hazegrid.domain.errors import UserError


class StagedFiles:
    """New versions of a folder's files, which wait in a scratch folder until `commit`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / ".importing"
        self._names: list[str] = []

    def path_for(self, name: str) -> Path:
        """Returns the path to write a file's new content to.

        If nothing is written, `commit` deletes the file.
        """
        self._names.append(name)
        return self.scratch / name

    def unstage(self, name: str) -> None:
        """Cancels the staged change to a file, so that `commit` leaves the file as it is."""
        self._names.remove(name)

    def commit(self) -> None:
        """Moves the staged files into the folder, in the order in which they were staged."""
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
def staging(folder: Path) -> Iterator[StagedFiles]:
    """Locks a folder, creating it if need be, and commits the staged files if the block succeeds.

    If the block fails, nothing is committed, and a folder that was created here is removed. The
    commit replaces one file at a time, so it is not atomic.
    """
    is_new, staged = not folder.exists(), StagedFiles(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".import.lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"another import is changing {folder}") from None
    try:
        with lock:
            shutil.rmtree(staged.scratch, ignore_errors=True)  # left by an import that was killed
            staged.scratch.mkdir()
            try:
                yield staged
                staged.commit()
            finally:
                shutil.rmtree(staged.scratch, ignore_errors=True)
    except BaseException:
        if is_new:
            with suppress(OSError):
                (folder / ".import.lock").unlink(missing_ok=True)
                folder.rmdir()
        raise
