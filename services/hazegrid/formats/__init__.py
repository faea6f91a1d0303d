"""Versions of what is stored or queued, and the upgrades between them."""

from hazegrid.formats.document import Format
from hazegrid.formats.versions import Document, Upgrades, Versions

__all__ = ["Document", "Format", "Upgrades", "Versions"]
