"""Weighs what phones send: photos by the region's own model, and each device by its record."""
