"""The committed schemas, by kind and version, and the rules that a change to one must follow."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hazegrid.formats.schema import Schema, from_text, incompatibilities, to_text
from hazegrid.formats.versions import Versions


class Kind(NamedTuple):
    versions: Versions
    schema: Schema
    public: bool = False  # it may gain optional fields and keep its version


class Record:
    """A folder of `released/KIND.VERSION.txt`, and of `unreleased/` for what has changed since."""

    def __init__(self, folder: Path, kinds: Mapping[str, Kind]) -> None:
        self._released, self._unreleased = folder / "released", folder / "unreleased"
        self._kinds = kinds

    def faults(self) -> Iterator[str]:
        """The changes that would leave released data unreadable."""
        released = {path.name.split(".")[0] for path in self._released.glob("*.txt")}
        for name in sorted(released - self._kinds.keys()):
            yield f"{name} was released, and nothing reads it now"
        for name, kind in self._kinds.items():
            yield from (f"{name}: {fault}" for fault in self._faults_of(name, kind))

    def is_current(self) -> bool:
        found = {path.name: path.read_text("utf-8") for path in self._unreleased.glob("*.txt")}
        return found == self._changed()

    def update(self) -> None:
        self._unreleased.mkdir(parents=True, exist_ok=True)
        for path in self._unreleased.glob("*.txt"):
            path.unlink()
        for name, text in self._changed().items():
            (self._unreleased / name).write_text(text, "utf-8")

    def release(self) -> None:
        self.update()
        self._released.mkdir(exist_ok=True)
        for path in self._unreleased.glob("*.txt"):
            path.replace(self._released / path.name)

    def _changed(self) -> dict[str, str]:
        return {
            f"{name}.{kind.versions.current}.txt": to_text(kind.schema)
            for name, kind in self._kinds.items()
            if self._last_released(name) != (kind.versions.current, kind.schema)
        }

    def _last_released(self, name: str) -> tuple[int, Schema] | None:
        paths = {int(path.suffixes[0][1:]): path for path in self._released.glob(f"{name}.*.txt")}
        return (max(paths), from_text(paths[max(paths)].read_text("utf-8"))) if paths else None

    def _faults_of(self, name: str, kind: Kind) -> Iterator[str]:
        versions, current = kind.versions, kind.versions.current
        for version in range(versions.first + 1, current):
            if version not in versions.upgrades:
                yield f"there is no upgrade to version {version}"
        if not (released := self._last_released(name)):
            return
        version, schema = released
        breaking = "; ".join(sorted({*incompatibilities(schema, kind.schema)}))
        if current not in (version, version + 1):
            yield f"version {version} was released last, so the next is {version + 1}"
        elif current > version:
            if breaking and not versions.upgrades.get(current):
                yield f"version {current} needs an upgrade function, as {breaking}"
        elif kind.public:
            if breaking:
                yield f"other programs rely on it, but {breaking}"
        elif kind.schema != schema:
            cause = breaking or "its schema has changed"
            yield f"version {version} is released, but {cause}; add version {version + 1}"
