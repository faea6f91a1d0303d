"""Generated cities and crowds, for the demo, benchmarks and tests."""
