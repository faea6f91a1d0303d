"""Tables as people save them: CSV or xlsx, with any usual separator, header and spelling."""

from hazegrid.cityfiles.tables.table import Row, Table

__all__ = ["Row", "Table"]
