"""How `crowd`'s checkpointed state gets from each released version to the next."""

from hazegrid.formats import Upgrades
from hazegrid.messages.upgrades import name_photo_features

UPGRADES: Upgrades = {2: [name_photo_features]}
