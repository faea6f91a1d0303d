"""Implements the methods that the map is compared with: interpolations, and standard learners."""
