"""Holds only `hazegrid.features.photo`. The service is `hazegrid.pipeline.features`."""
