"""Merges files into a city folder's tables, for `hazegrid import`.

Start at `run.import_files`. Rows wait on disk, and are merged in batches of whole days, so a long
period needs little more memory than a short one.
"""
