"""The services, from `ingest` to `api`. They share messages and never import each other."""
