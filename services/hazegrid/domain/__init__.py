"""The types and rules that all services share: regions, cells, records and air-quality scales."""
