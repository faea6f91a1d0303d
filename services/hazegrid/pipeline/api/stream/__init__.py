"""The inference and alert topics, as server-sent events."""

from hazegrid.pipeline.api.stream.stream import Stream

__all__ = ["Stream"]
