"""How `grid`'s checkpointed state gets from each released version to the next."""

from collections.abc import Iterator

from hazegrid.storage import Document, Upgrades


def grid_states(saved: Document) -> Iterator[Document]:
    """Every `GridState` in a checkpoint: the live one, and those of a backfill or a repair."""
    past = saved["past"]
    return filter(None, (saved["live"], past["loading"], past["scratch"]))


UPGRADES: Upgrades = {2: []}
# Of the archive's files, whose hours are also in `catalogue.unfiled`.
DAY_UPGRADES: Upgrades = {2: []}
INDEX_UPGRADES: Upgrades = {}  # of the archive's index, which holds hours and stations too
