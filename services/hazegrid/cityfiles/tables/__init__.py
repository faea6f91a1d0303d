"""Reads CSV and xlsx tables as people save them, with any usual separator, heading or spelling.

This package deals with text: it finds rows and columns, and parses numbers, times and units.
`cityfiles.sources` turns the result into records.
"""

from hazegrid.cityfiles.tables.table import Row, SimpleTable

__all__ = ["Row", "SimpleTable"]
