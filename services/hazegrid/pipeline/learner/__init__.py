"""Learns from each label, predicts each cell, and swaps in rebuilt forests."""
