"""Versions of what is stored or queued, and the upgrades between them."""

from hazegrid.storage.format import Format
from hazegrid.storage.versions import Document, Upgrades, Versions

__all__ = ["Document", "Format", "Upgrades", "Versions"]
