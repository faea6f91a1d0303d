"""Holds the programs outside the pipeline: the simulator, evaluations and operator's tools."""
