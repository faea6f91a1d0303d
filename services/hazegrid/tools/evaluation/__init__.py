"""Measures Hazegrid's methods by the experiments of the papers that they come from.

`map` scores the map on a city's own records. It runs the services through `inline`. The other
modules test the Bayesian fusion library on simulated sensors.
"""
