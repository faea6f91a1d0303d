"""Experiments that measure the methods on simulated data."""
