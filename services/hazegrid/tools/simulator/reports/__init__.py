"""Implements PS-Sim, a simulator of who reports which events, where and when.

`trace` generates reports from the `parameters` of a crowd. `fitting` estimates those parameters
from a real log, and `validation` checks the fit. "The paper" in this package is PS-Sim's.
"""
