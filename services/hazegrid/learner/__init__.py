"""Learns from each label, turns cell features into estimates, and swaps in rebuilt forests."""
