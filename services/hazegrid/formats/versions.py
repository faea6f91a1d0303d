"""A chain of upgrades, from a kind's first version to the one that this release writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hazegrid.formats.envelope import FromNewerRelease, Unreadable

Document = Any  # decoded JSON

# By version: the functions that make it from the version before. Each changes the document in
# place. A version needs none if it only adds fields that have defaults.
Upgrades = Mapping[int, Sequence[Callable[[Document], None]]]


@dataclass(frozen=True)
class Versions:
    kind: str
    upgrades: Upgrades
    first: int = 1  # earlier ones were never released

    @property
    def current(self) -> int:
        return max(self.upgrades, default=self.first)

    def check(self, version: int) -> None:
        found = f"the {self.kind} has version {version}"
        if version > self.current:
            raise FromNewerRelease(
                f"{found}, from a newer release; this one reads up to version {self.current}"
            )
        if version < self.first:
            raise Unreadable(f"{found}, which was never released")

    def upgrade(self, document: Document, version: int) -> None:
        """Bring a document of that version up to the current one, in place."""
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
