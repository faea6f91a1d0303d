"""Reads and writes a city folder: its settings, and its tables as people save them."""
