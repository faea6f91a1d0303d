"""The readings archive and its registry of stations, which `grid` writes and others read."""
