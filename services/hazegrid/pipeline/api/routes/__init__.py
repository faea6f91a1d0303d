"""The query routes under `/v1`, with one module for each subject."""
