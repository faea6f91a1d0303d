"""The messages that services exchange, and the table of the topics that carry them.

`public` holds those that other programs read and write. The private ones are grouped by the service
that reads them. In these, an `hour` is a whole number from `Region.hour_of`, a tile is a block of
the region's cells, and a `Packed` field is a NumPy array.
"""
