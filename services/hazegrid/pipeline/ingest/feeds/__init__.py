"""The public services that `ingest` polls for readings, weather and points of interest.

`feed.Feed` is the interface. The docstring of `hazegrid.pipeline.ingest` says how to add a feed.
"""
