"""The papers' experiments: `map` on a city's own records, and the rest on simulated fusion."""
