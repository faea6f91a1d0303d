"""Hazegrid: a live PM2.5 map on a 1 km grid, with honest intervals."""
