"""The object store: a local folder, or an S3 bucket."""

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
DRAFT_SECONDS = 5  # to write one; a slower write may lose its draft, and then fails
MOST_FETCHED_BYTES = 4_000_000  # in one request for several ranges

PLACEHOLDER = ".keep"
WRITE_CHECK = "checks/conditional-writes"


class Conflict(OSError):
    """Someone else wrote the object first."""


class Store(Protocol):
    """Writes are atomic, and durable on return. Every failure is an `OSError`."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def get_ranges(self, key: str, ranges: Ranges) -> list[bytes] | None:
        """Parts of an object. One that reaches past its end comes back short."""

    def get_tagged(self, key: str) -> tuple[bytes, str] | None:
        """The object, and the tag that `swap` needs to replace it."""

    def swap(self, key: str, data: bytes, tag: str | None) -> str:
        """Write only if the object still has this tag (None: is absent). Returns the new tag."""

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder, sorted."""

    def size(self, key: str) -> int | None: ...

    def written_at(self, key: str) -> datetime:
        """By the store's own clock."""

    def delete(self, key: str) -> None: ...

    def delete_older(self, folder: str, before: datetime) -> None: ...

    def delete_named(self, folder: str, prefix: str) -> None: ...

    def delete_drafts(self, folder: str) -> None:
        """What writes that were cut off have left there."""


def open_store(address: str) -> Store:
    return S3Store(address) if address.startswith("s3://") else FolderStore(Path(address))


def check_conditional_writes(store: Store) -> None:
    """Some S3 servers ignore the conditions, and then two workers can both own a region."""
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
    """Files are readable by their owner alone."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None

    def get_ranges(self, key: str, ranges: Ranges) -> list[bytes] | None:
        try:
            with (self._root / key).open("rb") as file:
                size, found = os.fstat(file.fileno()).st_size, []
                for start, stop in ranges:
                    file.seek(start)
                    found.append(file.read(max(min(stop, size) - start, 0)))
                return found
        except FileNotFoundError:
            return None

    def put(self, key: str, data: bytes) -> None:
        path = self._root / key
        _make_folder(path.parent)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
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
        try:
            return (self._root / key).stat().st_size
        except FileNotFoundError:
            return None

    def written_at(self, key: str) -> datetime:
        return datetime.fromtimestamp((self._root / key).stat().st_mtime, UTC)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def delete_older(self, folder: str, before: datetime) -> None:
        for path in (self._root / folder).glob("*"):  # with the drafts that a crash left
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
    """Takes its endpoint and credentials from the usual `AWS_*` variables."""

    def __init__(self, address: str) -> None:
        import obstore.store

        # By default it would try for three minutes, and keep a request or a rebalance waiting.
        self._bucket = obstore.store.S3Store.from_url(
            address, retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=10)}
        )
        self._placeholders: set[str] = set()  # that this process has written

    def get(self, key: str) -> bytes | None:
        found = self.get_tagged(key)
        return found[0] if found else None

    def get_ranges(self, key: str, ranges: Ranges) -> list[bytes] | None:
        """A request also fetches what lies between its ranges: requests cost more than bytes."""
        found: dict[tuple[int, int], bytes] = {}
        for group in _grouped(ranges):
            first, last = group[0][0], max(stop for _, stop in group)
            try:
                with _as_os_errors(key):
                    span = memoryview(self._bucket.get_range(key, start=first, end=last))
            except FileNotFoundError:
                return None
            except OSError as error:
                if "Range Not Satisfiable" not in str(error):  # they start past its end
                    raise
                span = memoryview(b"")
            found |= {(a, b): bytes(span[a - first : b - first]) for a, b in group}
        return [found[each] for each in ranges]

    def put(self, key: str, data: bytes) -> None:
        self._put(key, data, "overwrite")

    def get_tagged(self, key: str) -> tuple[bytes, str] | None:
        try:
            with _as_os_errors(key):
                found = self._bucket.get(key)
                tag = str(found.meta["e_tag"])
                return bytes(found.bytes()), tag
        except FileNotFoundError:
            return None

    def swap(self, key: str, data: bytes, tag: str | None) -> str:
        return self._put(key, data, {"e_tag": tag} if tag else "create")

    def names(self, folder: str) -> list[str]:
        with _as_os_errors(folder):
            found = self._bucket.list_with_delimiter(folder)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return sorted({path.rpartition("/")[2] for path in paths} - {PLACEHOLDER})

    def size(self, key: str) -> int | None:
        try:
            with _as_os_errors(key):
                return self._bucket.head(key)["size"]
        except FileNotFoundError:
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
        """An object is written in one request, which leaves none."""

    def _delete(self, keys: list[str]) -> None:
        """Leaves no folder empty.

        SeaweedFS before 4.43 removes empty folders, with any object that arrives at that moment.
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
    """Sorted, in groups that span at most `MOST_FETCHED_BYTES` or hold a single range."""
    groups: list[list[tuple[int, int]]] = []
    for start, stop in sorted(ranges):
        if not groups or stop - groups[-1][0][0] > MOST_FETCHED_BYTES:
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
