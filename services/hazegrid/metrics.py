"""Every Prometheus metric that Hazegrid exports. Their names and labels are public."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)

HANDLING = Histogram(
    "hazegrid_handling_seconds", "Time spent on each message", ["service"], buckets=BUCKETS
)
LATENCY = Histogram(
    "hazegrid_latency_seconds",
    "Time from a record's arrival until a service has published its outputs; end to end for fuser",
    ["service"],
    buckets=BUCKETS,
)
LAG_MESSAGES = Gauge("hazegrid_lag_messages", "Messages not yet committed", ["service"])
LAG_SECONDS = Gauge("hazegrid_lag_seconds", "Wait of the oldest uncommitted message", ["service"])
EXPIRED = Gauge(
    "hazegrid_expired_messages", "Messages that Kafka deleted before they were read", ["service"]
)
AWAITING_UPGRADE = Gauge(
    "hazegrid_awaiting_upgrade", "1 while a newer release's message waits", ["service"]
)
REPEATS = Counter("hazegrid_repeats", "Redelivered messages that were dropped", ["service"])
PARKED = Counter("hazegrid_parked", "Messages set aside because a service failed", ["service"])
PARKED_NOW = Gauge("hazegrid_parked_messages", "Parked messages not yet sent again or dropped")
REFUSALS = Counter("hazegrid_refusals", "Refused batches, records and values", ["code"])
TURNED_AWAY = Counter("hazegrid_turned_away", "Requests and connections refused", ["reason"])
CLOCK_OFFSET = Gauge(
    "hazegrid_clock_offset_seconds", "How far this process's clock is ahead of the store's"
)

CITY_FAILING = Gauge("hazegrid_city_failing", "1 while a city folder cannot be loaded", ["folder"])
FEED_SUCCESS = Gauge(
    "hazegrid_feed_success_seconds", "Unix time of the last good poll, or 0", ["region", "feed"]
)
FEED_NEWEST = Gauge(
    "hazegrid_feed_newest_seconds",
    "The newest reading or weather that a feed has given, in Unix time, or 0",
    ["region", "feed"],
)
FEED_FAILURES = Counter(
    "hazegrid_feed_failures", "Calls and polls that were given up", ["region", "feed", "reason"]
)
FEED_FAULTY_ROWS = Counter(
    "hazegrid_feed_faulty_rows", "Rows of a reply that could not be read", ["region", "feed"]
)
FEED_LEFT_OUT = Counter(
    "hazegrid_feed_left_out_rows",
    "Rows of a reply that were not used, counted at each poll that meets them",
    ["region", "feed", "reason"],
)
PHOTO_NETWORK_MISSING = Gauge(
    "hazegrid_photo_network_missing", "1 while the network for photos cannot be fetched or loaded"
)

NOTICES = Counter(
    "hazegrid_notices", "Notices sent or given up, and attempts that failed", ["address", "outcome"]
)
NOTICE_WAIT = Gauge("hazegrid_notice_wait_seconds", "Wait of the oldest unsent notice", ["address"])
SUBSCRIPTIONS = Gauge("hazegrid_subscriptions", "Residents' push subscriptions", ["region"])
PUSHES = Counter(
    "hazegrid_pushes",
    "Attempts to push that were sent, failed or found it gone",
    ["host", "outcome"],
)
PUSHES_EXPIRED = Counter("hazegrid_pushes_expired", "Pushes that went stale before they were sent")

REGION_CLOCK = Gauge("hazegrid_region_clock_seconds", "Unix time of the last tick", ["region"])
REGION_DAMAGED = Gauge(
    "hazegrid_region_damaged",
    "1 while a region's stored state cannot be read",
    ["region", "service"],
)
STATIONS = Gauge("hazegrid_stations", "Stations that are not retired", ["region"])
CAMERA_FAULTY = Gauge(
    "hazegrid_camera_faulty",
    "1 while it has a fault that will not pass by itself",
    ["region", "camera"],
)
SILENT_STATIONS = Gauge("hazegrid_silent_stations", "Stations with no fresh reading", ["region"])
FLAGGED_STATIONS = Gauge("hazegrid_flagged_stations", "Stations left out as faulty", ["region"])

MODEL_AGE = Gauge("hazegrid_model_age_seconds", "Time since a forest was swapped in", ["region"])
FORESTS_REFUSED = Counter("hazegrid_forests_refused", "New forests refused as damaged or worse")
OUT_OF_BAG_ERROR = Gauge("hazegrid_out_of_bag_error", "Ranked probability score", ["region"])
HELD_OUT_ERROR = Gauge(
    "hazegrid_held_out_error",
    "A week's mean absolute error in µg/m³, of the forest or of interpolation",
    ["region", "method"],
)
HELD_OUT_INSIDE = Gauge(
    "hazegrid_held_out_inside",
    "A week's held-out coverage of the 90% interval",
    ["region"],
)
FORECAST_ORIGIN = Gauge(
    "hazegrid_forecast_origin_seconds", "Unix time of the latest forecast's origin", ["region"]
)
FORECAST_ERROR = Gauge(
    "hazegrid_forecast_error",
    "30 days' mean absolute error in µg/m³, of the forecast or of persistence",
    ["region", "leads", "method"],
)
FORECAST_INSIDE = Gauge(
    "hazegrid_forecast_inside", "30 days' coverage of the 90% interval", ["region", "leads"]
)
IN_BLANKET = Gauge(
    "hazegrid_in_blanket", "1 while a source is in the fuser's Markov blanket", ["region", "source"]
)
BLANKET_CHANGES = Counter(
    "hazegrid_blanket_changes", "Changes to the Markov blanket", ["region", "source", "way"]
)
