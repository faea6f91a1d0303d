"""How `learner`'s checkpointed state gets from each released version to the next."""

from hazegrid.domain.internal.upgrades import name_features
from hazegrid.storage import Upgrades

UPGRADES: Upgrades = {2: [name_features]}
