"""The routes that take data in, and the gate that they all pass."""
