"""Serves an hour's map as PNG images: as XYZ tiles, or whole.

`layers` finds what each cell shows, `frames` finds the cell under each pixel, and `drawing` paints.
"""
