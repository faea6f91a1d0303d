"""The topics, in one table: who writes, consumes and follows each, and how long it is kept.

A topic's consumer handles every message and commits its offsets. A follower only watches new or
recent messages, in every replica, and commits nothing. A reading flows one way:

    ingest -> features -> grid -> learner -> fuser -> api -> notify
                  |        ^                   |
                  +> crowd +                   +> forecast

Phones' photos and reports go through `crowd`. What `grid` and `learner` send to `forecast` is
relayed by the services in between, so that it keeps its place among the maps.

These paths go against that flow, or skip part of it:

- `grid` writes back to `crowd`. Photos are labelled, and reports are checked, with the stations'
  readings, and only `grid` knows which readings passed screening. It also announces each new hour.
- `rebuild` writes back to `learner`. Training a forest is slow, so `learner` hands the job over,
  goes on predicting, and is told when the new forest is in the store.
- `ingest` writes straight to three services' private topics, because these are commands and not
  records for `features` to validate: ticks, expiry and operators' requests to `grid`; requests to
  show, block or erase a device to `crowd`; and a region's starting network to `fuser`.
- Every consumer writes to the progress and parked topics, which `ingest` follows in order to answer
  the HTTP requests that are waiting. `notify` follows the progress topic too, to learn of new maps
  and subscriptions.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


class Topic(StrEnum):
    """A topic's name, without the deployment's prefix. Private ones may change between releases."""

    INGEST = "hazegrid.ingest"
    INFERENCE = "hazegrid.inference"
    REJECTED = "hazegrid.rejected"
    EVENTS = "hazegrid.events"
    ALERTS = "hazegrid.alerts"
    FORECAST = "hazegrid.forecast"
    CROWD = "hazegrid.private.crowd"
    GRID = "hazegrid.private.grid"
    LEARNER = "hazegrid.private.learner"
    FUSER = "hazegrid.private.fuser"
    FORECAST_INPUT = "hazegrid.private.forecast"
    REBUILD = "hazegrid.private.rebuild"
    PROGRESS = "hazegrid.private.progress"
    PARKED = "hazegrid.private.parked"
    REQUESTS = "hazegrid.private.requests"


class TopicSpec(NamedTuple):
    """One row of the table of topics."""

    writers: Sequence[str]
    consumer: str | None
    follower: str | None
    retention_hours: int
    personal: bool  # it holds contributors' data, which must not be kept beyond its retention
    holds: str


WEEK_HOURS = 7 * 24
CONSUMERS = (
    "features",
    "crowd",
    "grid",
    "learner",
    "rebuild",
    "fuser",
    "forecast",
    "api",
    "notify",
)
WRITERS = ("ingest", *CONSUMERS)  # every service
OPTIONAL = ("notify",)  # a deployment may leave these consumers out

# The learner's and the fuser's topics are kept briefly as they hold every cell of every revision.
TOPICS = {
    # topic:                   writers, consumer, follower, retention, personal, and what it holds
    Topic.INGEST:    TopicSpec(["ingest"], "features", None, 48, True,
                               "Batches of records, and photos, as they were sent."),
    Topic.CROWD:     TopicSpec(["features", "grid", "ingest"], "crowd", None, 48, True,
                               "Photos' features, reports, and the readings that check them."),
    Topic.GRID:      TopicSpec(["features", "crowd", "ingest"], "grid", None, WEEK_HOURS, True,
                               "Valid records, the crowd's evidence, ticks and requests."),
    Topic.LEARNER:   TopicSpec(["grid", "rebuild"], "learner", None, 48, False,
                               "Training rows, every cell's features, and results of rebuilds."),
    Topic.REBUILD:   TopicSpec(["learner"], "rebuild", None, WEEK_HOURS, False,
                               "Requests to train a new forest."),
    Topic.FUSER:     TopicSpec(["learner", "ingest"], "fuser", None, 48, False,
                               "Predictions for every cell, and labelled cases to learn from."),
    Topic.INFERENCE: TopicSpec(["fuser"], "api", "api", WEEK_HOURS, False,
                               "Tiles of the map, keyed `region/hour/tile`."),
    Topic.FORECAST_INPUT: TopicSpec(["fuser"], "forecast", None, 48, False,
                               "The newest maps, held-out readings and regional forecasts."),
    Topic.FORECAST:  TopicSpec(["forecast"], None, None, 48, False,
                               "Forecasts of the next 48 hours, keyed `region/origin/part`."),
    Topic.ALERTS:    TopicSpec(["api", "forecast"], "notify", "api", WEEK_HOURS, False,
                               "Alerts that a watched place crossed a threshold, or may soon."),
    Topic.EVENTS:    TopicSpec(["crowd"], None, None, WEEK_HOURS, False,
                               "Events, such as smoke, on which several phones agree."),
    Topic.REJECTED:  TopicSpec(["features", "crowd", "grid"], None, None, WEEK_HOURS, True,
                               "Each refused batch, photo, record or value, with the reason."),
    Topic.PROGRESS:  TopicSpec(WRITERS, None, "ingest, notify", 48, True,
                               "Receipts and replies for senders who are waiting."),
    Topic.PARKED:    TopicSpec(CONSUMERS, None, "ingest", WEEK_HOURS, True,
                               "A note on each message that a service failed on."),
    Topic.REQUESTS:  TopicSpec(["ingest"], None, "ingest", 2, False,
                               "Keyed hashes of senders, for rate limits that replicas share."),
}  # fmt: skip

READ_BY = {spec.consumer: topic for topic, spec in TOPICS.items() if spec.consumer}


def markdown_table() -> str:
    """Returns the table of topics as the docs show it, with no newline at its end."""
    rows = [["Topic", "Written by", "Consumed by", "Followed by", "Kept", "Personal data", "Holds"]]
    rows.append(["---"] * len(rows[0]))
    for topic, (writers, consumer, follower, hours, personal, holds) in TOPICS.items():
        groups: dict[object, str] = {CONSUMERS: "every consumer", WRITERS: "every service"}
        written_by = groups.get((*writers,), ", ".join(writers))
        kept = "7 days" if hours == WEEK_HOURS else f"{hours} h"
        who = [written_by, consumer or "none", follower or "none"]
        rows.append([f"`{topic}`", *who, kept, "yes" if personal else "no", holds])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
