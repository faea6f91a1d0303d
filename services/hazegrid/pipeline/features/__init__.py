"""Validates whatever arrives on the ingest topic."""
