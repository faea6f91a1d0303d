"""The chain of upgrades from a stored format's first version to the one this release writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hazegrid.formats.envelope import FromNewerRelease, Unreadable

Document = Any  # decoded JSON

# For each version, the functions that make it from the version before. Each changes the document
# in place. A version needs none if it only adds fields that have defaults.
Upgrades = Mapping[int, Sequence[Callable[[Document], None]]]


@dataclass(frozen=True)
class Renamed:
    """An upgrade that changes a message's `type` tag.

    Decoders and the schema history look for it among the upgrades, to learn the former tag.
    """

    old: str
    new: str

    def __call__(self, message: Document) -> None:
        message["type"] = self.new


@dataclass(frozen=True)
class Versions:
    """The versions of one kind of stored document or message, and the upgrades between them.

    This release writes the highest version in `upgrades`, or `first` if there are no upgrades.
    """

    kind: str  # its name in errors and in the envelope
    upgrades: Upgrades
    first: int = 1  # earlier versions were never released

    @property
    def current(self) -> int:
        return max(self.upgrades, default=self.first)

    @property
    def renames(self) -> list[Renamed]:
        return [s for steps in self.upgrades.values() for s in steps if isinstance(s, Renamed)]

    def check(self, version: int) -> None:
        """Raises `FromNewerRelease` or `Unreadable` if this release cannot read that version."""
        found = f"the {self.kind} has version {version}"
        if version > self.current:
            raise FromNewerRelease(
                f"{found}, from a newer release; this one reads up to version {self.current}"
            )
        if version < self.first:
            raise Unreadable(f"{found}, which was never released")

    def upgrade(self, document: Document, version: int) -> None:
        """Brings a document of that version up to the current one, in place."""
        self.check(version)
        for target in range(version + 1, self.current + 1):
            try:
                for change in self.upgrades[target]:
                    change(document)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                cause = type(error).__name__  # its text may quote a contributor's data
                raise Unreadable(
                    f"the {self.kind} cannot be upgraded to version {target}: {cause}"
                ) from error
