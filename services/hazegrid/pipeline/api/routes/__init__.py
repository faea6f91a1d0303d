"""The queries under `/v1`, by subject."""
