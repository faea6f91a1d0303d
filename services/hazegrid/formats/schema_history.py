"""The recorded schema of each version of each stored format, and the rules for changing one."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hazegrid.formats.schema import Schema, from_text, incompatibilities, to_text
from hazegrid.formats.versions import Versions


class StoredKind(NamedTuple):
    """One kind of stored document or message, as the current code defines it."""

    versions: Versions
    schema: Schema
    public: bool = False  # a public kind may gain optional fields and keep its version


class SchemaHistory:
    """Compares the current schemas of stored documents and messages with the recorded ones.

    In the folder of records, `unreleased/` holds what has changed since the last release. Only
    `release` writes `released/KIND.VERSION.txt`, and it replaces the file if a public kind has
    changed but kept its version. A renamed kind keeps the released files of its former name. If
    another kind takes that name, the newcomer's files are called `KIND-reused.VERSION.txt`.
    """

    def __init__(self, folder: Path, kinds: Mapping[str, StoredKind]) -> None:
        self._released, self._unreleased = folder / "released", folder / "unreleased"
        self._former = {old for name in kinds for old in _former_names(name, kinds[name])}
        self._kinds = {f"{n}-reused" if n in self._former else n: k for n, k in kinds.items()}

    def problems(self) -> Iterator[str]:
        """Describes each schema change that breaks released data or the rules for versions."""
        released = {path.name.split(".")[0] for path in self._released.glob("*.txt")}
        for name in sorted(released - self._kinds.keys() - self._former):
            yield f"{name} was released, and nothing reads it now"
        for name, kind in self._kinds.items():
            yield from (f"{name}: {problem}" for problem in self._problems_of(name, kind))

    def is_current(self) -> bool:
        """Says whether `unreleased/` holds exactly what has changed since the last release."""
        found = {path.name: path.read_text("utf-8") for path in self._unreleased.glob("*.txt")}
        return found == self._changed()

    def update(self) -> None:
        """Rewrites `unreleased/` with the schemas that have changed since the last release."""
        self._unreleased.mkdir(parents=True, exist_ok=True)
        for path in self._unreleased.glob("*.txt"):
            path.unlink()
        for name, text in self._changed().items():
            (self._unreleased / name).write_text(text, "utf-8")

    def release(self) -> None:
        """Records the current schemas as released."""
        self.update()
        self._released.mkdir(exist_ok=True)
        for path in self._unreleased.glob("*.txt"):
            path.replace(self._released / path.name)

    def _changed(self) -> dict[str, str]:
        """Returns the text, by file name, of each schema that differs from its last release."""
        return {
            f"{name}.{kind.versions.current}.txt": to_text(kind.schema)
            for name, kind in self._kinds.items()
            if self._last_released(name) != (kind.versions.current, kind.schema)
        }

    def _last_released(self, name: str) -> tuple[int, Schema] | None:
        names = [name, *_former_names(name, self._kinds[name])]
        files = (path for each in names for path in self._released.glob(f"{each}.*.txt"))
        paths = {int(path.suffixes[0][1:]): path for path in files}
        return (max(paths), from_text(paths[max(paths)].read_text("utf-8"))) if paths else None

    def _problems_of(self, name: str, kind: StoredKind) -> Iterator[str]:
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


def _former_names(name: str, kind: StoredKind) -> list[str]:
    """Returns the names that a kind of message had before its `type` tag was renamed.

    A kind's name starts with its tag, so each former name has a former tag in that place.
    """
    renames = kind.versions.renames
    return [name.replace(renames[-1].new, rename.old, 1) for rename in renames]
