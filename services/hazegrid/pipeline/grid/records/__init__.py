"""The logs in which `grid` keeps a region's stations, readings, weather, traffic and places."""
