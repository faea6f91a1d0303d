"""The messages that services exchange, and the table of the topics that carry them.

Other programs read and write those in `public`, and `photos.Photo`. Most private ones are grouped
by the service that reads them. In these, an `hour` is a whole number from `Region.hour_of`, a tile
is a block of the region's cells, and a `Packed` field is a NumPy array.
"""
