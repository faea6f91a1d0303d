"""The way out: history, queries, the live stream and the map page."""
