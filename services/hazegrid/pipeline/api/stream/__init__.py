"""Sends the messages of the inference and alerts topics to clients, as server-sent events."""

from hazegrid.pipeline.api.stream.stream import Stream

__all__ = ["Stream"]
