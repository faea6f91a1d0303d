"""The upgrades of `api`'s checkpointed state from each released version to the next."""

from hazegrid.formats import Document, Upgrades


def add_disputed(state: Document) -> None:
    for hours in state["watch"]["air"].values():
        for air in hours.values():
            air["disputed"] = False


def rename_watch_fields(state: Document) -> None:
    watch = state["watch"]
    watch["estimates"], watch["id_sequence"] = watch.pop("air"), watch.pop("looks")
    for hours in watch["estimates"].values():
        for estimate in hours.values():
            estimate["observed"] = estimate.pop("heard")


UPGRADES: Upgrades = {2: [add_disputed, rename_watch_fields]}
