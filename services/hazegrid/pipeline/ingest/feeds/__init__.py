"""Public services that `ingest` polls for readings, weather and points of interest."""
