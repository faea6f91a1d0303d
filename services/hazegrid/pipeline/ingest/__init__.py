"""The way in: HTTP batches, city folders, and the ticks that move time."""
