"""Trains a fresh semi-supervised forest from stored samples."""
