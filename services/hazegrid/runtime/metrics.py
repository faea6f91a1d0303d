"""Every metric, with its meaning."""

from prometheus_client import Counter, Gauge, Histogram

HANDLING = Histogram("hazegrid_handling_seconds", "Time spent on each message", ["service"])
REPEATS = Counter("hazegrid_repeats", "Redelivered messages that were dropped", ["service"])
PARKED = Counter("hazegrid_parked", "Messages set aside because a service failed", ["service"])
REFUSALS = Counter("hazegrid_refusals", "Refused batches, records and values", ["code"])
IN_BLANKET = Gauge(
    "hazegrid_in_blanket", "1 while a source is in the blanket", ["region", "source"]
)
BLANKET_CHANGES = Counter(
    "hazegrid_blanket_changes", "Sources that entered or left", ["region", "source", "way"]
)
