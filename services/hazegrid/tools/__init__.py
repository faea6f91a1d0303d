"""Holds the programs that run beside the pipeline: the simulator, and the evaluations."""
