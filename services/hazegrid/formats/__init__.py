"""Versioned formats for everything that is stored or queued, and the upgrades between versions."""

from hazegrid.formats.document import Format
from hazegrid.formats.versions import Document, Renamed, Upgrades, Versions

__all__ = ["Document", "Format", "Renamed", "Upgrades", "Versions"]
