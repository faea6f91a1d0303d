"""Generated cities, for the demo and for tests."""
