"""Keeps cities live for `serve` and `run ingest`: loads them, polls feeds, and sends ticks."""
