"""The object store, which is a local folder or an S3 bucket."""

import glob
import hashlib
import os
import posixpath
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from filelock import FileLock

if TYPE_CHECKING:
    from obstore import PutMode

Ranges = Sequence[tuple[int, int]]  # each a start and a stop, in bytes
DRAFT_SECONDS = 5  # a slower write fails if `delete_drafts` removes its temporary file
MAX_FETCHED_BYTES = 4_000_000  # in one request for several ranges

PLACEHOLDER = ".keep"
WRITE_CHECK = "checks/conditional-writes"


class Conflict(OSError):
    """A conditional write failed, because another process wrote the object first."""


class Store(Protocol):
    """Holds objects of bytes under keys such as `regions/NAME/region.json`.

    Every method blocks, is safe to call from any thread, and raises `OSError` on failure. A write
    is atomic, and once it returns it is durable and seen by every reader. A write that raises may
    still have happened. Keys are part of the stored format, so later releases must go on reading
    them.
    """

    def get(self, key: str) -> bytes | None:
        """Returns a whole object, or None if it is absent. It never returns a half-written one."""

    def put(self, key: str, data: bytes) -> None:
        """Writes an object, replacing any that has this key. Of racing writers, the last wins."""

    def get_ranges(self, key: str, ranges: Ranges) -> list[bytes] | None:
        """Returns some byte ranges of an object, in the order asked, or None if it is absent.

        A range that reaches past the end comes back short. If the object is replaced meanwhile, the
        ranges may come from different versions of it.
        """

    def get_tagged(self, key: str) -> tuple[bytes, str] | None:
        """Returns an object and its version tag (ETag) for `swap`, or None if it is absent."""

    def swap(self, key: str, data: bytes, tag: str | None) -> str:
        """Writes an object only if it still has this version tag, and returns its new tag.

        A tag of None means that the object must be absent. If the condition fails, this method
        raises `Conflict`. The tag may depend on the bytes alone, so only a write of different bytes
        is sure to change it.
        """

    def names(self, folder: str) -> list[str]:
        """Returns the sorted names of a folder's objects and subfolders, or [] if it is missing."""

    def size(self, key: str) -> int | None:
        """Returns an object's size in bytes, or None if it is absent."""

    def written_at(self, key: str) -> datetime:
        """Returns when an object was written, by the store's clock. The object must exist."""

    def delete(self, key: str) -> None:
        """Deletes an object, if it exists. In a local folder, a power cut may bring it back."""

    def delete_older(self, folder: str, before: datetime) -> None:
        """Deletes the objects in a folder that were written before a time, by the store's clock.

        The folder must have no subfolders. The deletion is not atomic, so repeat it after an error.
        """

    def delete_named(self, folder: str, prefix: str) -> None:
        """Deletes the objects in a folder whose names start with a prefix.

        The deletion is not atomic, so repeat it after an error.
        """

    def delete_drafts(self, folder: str) -> None:
        """Deletes the temporary files that interrupted writes have left in a folder.

        It waits up to `DRAFT_SECONDS` for any write that is still under way.
        """


def open_store(address: str) -> Store:
    """Opens `s3://bucket/prefix`, or else a local folder."""
    return S3Store(address) if address.startswith("s3://") else FolderStore(Path(address))


def check_conditional_writes(store: Store) -> None:
    """Raises `OSError` if the store ignores the conditions on writes.

    Some S3 servers do, and then two workers could both own a region.
    """
    with suppress(Conflict):
        store.swap(WRITE_CHECK, b"written", None)
    for header, tag in (("If-None-Match", None), ("If-Match", f'"{"0" * 32}"')):
        with suppress(Conflict):
            store.swap(WRITE_CHECK, b"overwritten", tag)
            raise OSError(
                f"the object store ignores {header} on writes, so workers could overwrite each "
                "other's checkpoints; set HAZEGRID_STORE to one that honours conditional writes"
            )


class FolderStore:
    """A `Store` in a local folder. Each object is a file that only its owner can read.

    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store = FolderStore(Path(folder))
    ...     tag = store.swap("notes/a", b"first", None)
    ...     tag = store.swap("notes/a", b"second", tag)
    ...     store.names("notes"), store.get("notes/a")
    (['a'], b'second')
    """

    def __init__(self, root: Path, durable: bool = True) -> None:
        """Unless `durable`, a write does not wait for the disk, and a power cut may lose it."""
        self._root, self._durable = root, durable

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._root / key).read_bytes()
        return None

    def get_ranges(self, key: str, ranges: Ranges) -> list[bytes] | None:
        with suppress(FileNotFoundError), (self._root / key).open("rb") as file:
            size, found = os.fstat(file.fileno()).st_size, []
            for start, stop in ranges:
                file.seek(start)
                found.append(file.read(max(min(stop, size) - start, 0)))
            return found
        return None

    def put(self, key: str, data: bytes) -> None:
        path = self._root / key
        _make_folder(path.parent)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                if self._durable:
                    os.fsync(descriptor)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
        if self._durable:
            _sync_folder(path.parent)

    def get_tagged(self, key: str) -> tuple[bytes, str] | None:
        data = self.get(key)
        return None if data is None else (data, _tag(data))

    def swap(self, key: str, data: bytes, tag: str | None) -> str:
        path = self._root / key
        _make_folder(path.parent)
        with FileLock(path.with_name(f".{path.name}.lock")):
            current = self.get_tagged(key)
            if (current[1] if current else None) != tag:
                raise Conflict(f"{key} was written by another process")
            self.put(key, data)
        return _tag(data)

    def names(self, folder: str) -> list[str]:
        try:
            names = os.listdir(self._root / folder)  # noqa: PTH208  (pathlib is far slower)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(name for name in names if not name.startswith("."))

    def size(self, key: str) -> int | None:
        with suppress(FileNotFoundError):
            return (self._root / key).stat().st_size
        return None

    def written_at(self, key: str) -> datetime:
        return datetime.fromtimestamp((self._root / key).stat().st_mtime, UTC)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def delete_older(self, folder: str, before: datetime) -> None:
        for path in (self._root / folder).glob("*"):  # includes temporary files left by a crash
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < before.timestamp():
                    path.unlink()

    def delete_named(self, folder: str, prefix: str) -> None:
        for path in (self._root / folder).glob(f"{glob.escape(prefix)}*"):
            path.unlink(missing_ok=True)

    def delete_drafts(self, folder: str) -> None:
        deadline = time.monotonic() + DRAFT_SECONDS
        for draft in [path for path in (self._root / folder).glob(".*") if path.suffix != ".lock"]:
            with suppress(FileNotFoundError):  # it was being written, and is now in place
                while time.time() - draft.stat().st_mtime < DRAFT_SECONDS:
                    if time.monotonic() > deadline:
                        break
                    time.sleep(0.02)
                draft.unlink()


def _tag(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # elsewhere a folder cannot be opened
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class S3Store:
    """A `Store` in an S3 bucket. The usual `AWS_*` variables give its endpoint and credentials."""

    def __init__(self, address: str) -> None:
        import obstore.store

        # By default it would try for three minutes, and keep a request or a rebalance waiting.
        self._bucket = obstore.store.S3Store.from_url(
            address, retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=10)}
        )
        self._placeholders: set[str] = set()  # those that this process has written

    def get(self, key: str) -> bytes | None:
        found = self.get_tagged(key)
        return found[0] if found else None

    def get_ranges(self, key: str, ranges: Ranges) -> list[bytes] | None:
        """Fetches nearby ranges in one request, as requests cost more than the bytes in between."""
        found: dict[tuple[int, int], bytes] = {}
        for group in _grouped(ranges):
            first, last = group[0][0], max(stop for _, stop in group)
            try:
                with _as_os_errors(key):
                    span = memoryview(self._bucket.get_range(key, start=first, end=last))
            except FileNotFoundError:
                return None
            except OSError as error:
                if "Range Not Satisfiable" not in str(error):  # the ranges start past the end
                    raise
                span = memoryview(b"")
            found |= {(a, b): bytes(span[a - first : b - first]) for a, b in group}
        return [found[each] for each in ranges]

    def put(self, key: str, data: bytes) -> None:
        self._put(key, data, "overwrite")

    def get_tagged(self, key: str) -> tuple[bytes, str] | None:
        with suppress(FileNotFoundError), _as_os_errors(key):
            found = self._bucket.get(key)
            tag = str(found.meta["e_tag"])
            return bytes(found.bytes()), tag
        return None

    def swap(self, key: str, data: bytes, tag: str | None) -> str:
        return self._put(key, data, {"e_tag": tag} if tag else "create")

    def names(self, folder: str) -> list[str]:
        with _as_os_errors(folder):
            found = self._bucket.list_with_delimiter(folder)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return sorted({path.rpartition("/")[2] for path in paths} - {PLACEHOLDER})

    def size(self, key: str) -> int | None:
        with suppress(FileNotFoundError), _as_os_errors(key):
            return self._bucket.head(key)["size"]
        return None

    def written_at(self, key: str) -> datetime:
        with _as_os_errors(key):
            return self._bucket.head(key)["last_modified"]

    def delete(self, key: str) -> None:
        with _as_os_errors(key):
            self._delete([key])

    def delete_older(self, folder: str, before: datetime) -> None:
        with _as_os_errors(folder):
            for page in self._bucket.list(folder, chunk_size=1000):
                self._delete([o["path"] for o in page if o["last_modified"] < before])

    def delete_named(self, folder: str, prefix: str) -> None:
        start = f"{folder}/{prefix}"
        with _as_os_errors(folder):
            for page in self._bucket.list(folder, offset=start[:-1], chunk_size=1000):
                self._delete([o["path"] for o in page if o["path"].startswith(start)])
                if page[-1]["path"][: len(start)] > start:  # S3 lists in order
                    return

    def delete_drafts(self, folder: str) -> None:
        """Does nothing: an object is written in one request, which leaves no temporary file."""

    def _delete(self, keys: list[str]) -> None:
        """Deletes objects, after writing a placeholder so that no folder is left empty.

        SeaweedFS before 4.43 removes an empty folder, along with any object that arrives at that
        moment.
        """
        placeholders = {posixpath.join(posixpath.dirname(key), PLACEHOLDER) for key in keys}
        for placeholder in placeholders - self._placeholders:
            self._put(placeholder, b"", "overwrite")
            self._placeholders.add(placeholder)
        self._bucket.delete([key for key in keys if key not in placeholders])

    def _put(self, key: str, data: bytes, mode: "PutMode") -> str:
        with _as_os_errors(key):
            return str(self._bucket.put(key, data, mode=mode, use_multipart=False)["e_tag"])


def _grouped(ranges: Ranges) -> list[list[tuple[int, int]]]:
    """Sorts byte ranges into groups that are each fetched in one request.

    A group spans at most `MAX_FETCHED_BYTES`, unless its first range alone is longer.
    """
    groups: list[list[tuple[int, int]]] = []
    for start, stop in sorted(ranges):
        if not groups or stop - groups[-1][0][0] > MAX_FETCHED_BYTES:
            groups.append([])
        groups[-1].append((start, stop))
    return groups


@contextmanager
def _as_os_errors(key: str) -> Iterator[None]:
    from obstore import exceptions

    try:
        yield
    except (exceptions.AlreadyExistsError, exceptions.PreconditionError) as error:
        raise Conflict(f"{key} was written by another process") from error
    except exceptions.BaseError as error:
        raise OSError(f"the object store failed on {key}: {error}") from error
