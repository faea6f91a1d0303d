"""Merges files into a city folder's tables, for `hazegrid import`.

Start at `run.import_files`. Rows wait on disk while they are merged, so memory use does not grow
with the size of the files.
"""
