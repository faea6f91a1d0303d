"""Delete this package once `cli.stored_schemas` imports `TERMS` from `geostat`."""
