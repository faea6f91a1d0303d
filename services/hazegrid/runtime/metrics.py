"""Every metric, with its meaning."""

from prometheus_client import Counter, Histogram

HANDLING = Histogram("hazegrid_handling_seconds", "Time spent on each message", ["service"])
REPEATS = Counter("hazegrid_repeats", "Redelivered messages that were dropped", ["service"])
PARKED = Counter("hazegrid_parked", "Messages set aside because a service failed", ["service"])
REFUSALS = Counter("hazegrid_refusals", "Refused batches, records and values", ["code"])
