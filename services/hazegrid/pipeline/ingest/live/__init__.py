"""What `serve` and `run ingest` share: cities are loaded, fed and ticked by the wall clock."""
