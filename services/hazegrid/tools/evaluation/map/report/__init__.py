"""Renders an evaluation as one HTML file, which needs no script and no network.

The report's paragraphs are in `text.toml`, and its style is in `report.css`.
"""
