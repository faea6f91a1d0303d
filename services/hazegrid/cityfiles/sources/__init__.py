"""Turns tables of text into valid records. A source is one table in a file.

Start at `files.sources_in`, which gives a `reader.TableReader` for each source.
"""
