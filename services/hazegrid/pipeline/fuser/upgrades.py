"""Upgrades the fuser's checkpointed state from each released version to the next."""

from hazegrid.formats import Upgrades

UPGRADES: Upgrades = {2: []}
