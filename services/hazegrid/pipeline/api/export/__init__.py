"""Exports the history as a file: hourly, daily or whole-period values, by cell or by district.

`plan` validates the request, `values` computes the numbers, and `writing` picks the writer for the
format.
"""
