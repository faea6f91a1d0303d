"""The logs of a region's stations, readings, weather, traffic and points of interest."""
