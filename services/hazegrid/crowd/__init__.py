"""Learns what each region's photos say of its air, and weighs each photo by that record."""
