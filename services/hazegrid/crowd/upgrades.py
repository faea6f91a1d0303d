"""How `crowd`'s checkpointed state gets from each released version to the next."""

from hazegrid.storage import Upgrades

UPGRADES: Upgrades = {}
