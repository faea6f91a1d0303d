"""The spatial prior, and what a region learns for it from its own stations."""
