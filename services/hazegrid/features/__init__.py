"""Keeps the documented name `hazegrid.features.photo`. The service is in `hazegrid.pipeline`."""
