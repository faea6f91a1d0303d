"""The words that all services share: regions, cells, hours, scales and messages."""
