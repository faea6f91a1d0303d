"""How `fuser`'s checkpointed state gets from each released version to the next."""

from hazegrid.formats import Upgrades

UPGRADES: Upgrades = {}
