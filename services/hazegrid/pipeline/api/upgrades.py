"""How `api`'s checkpointed state gets from each released version to the next."""

from hazegrid.formats import Document, Upgrades


def add_disputed(state: Document) -> None:
    for hours in state["watch"]["air"].values():
        for air in hours.values():
            air["disputed"] = False


UPGRADES: Upgrades = {2: [add_disputed]}
