"""The topics, and who reads each."""

from enum import StrEnum


class Topic(StrEnum):
    INGEST = "hazegrid.ingest"
    INFERENCE = "hazegrid.inference"
    REJECTED = "hazegrid.rejected"
    EVENTS = "hazegrid.events"
    ALERTS = "hazegrid.alerts"
    CROWD = "hazegrid.private.crowd"
    GRID = "hazegrid.private.grid"
    LEARNER = "hazegrid.private.learner"
    FUSER = "hazegrid.private.fuser"
    REBUILD = "hazegrid.private.rebuild"
    PROGRESS = "hazegrid.private.progress"
    PARKED = "hazegrid.private.parked"
    REQUESTS = "hazegrid.private.requests"


READ_BY = {
    "features": Topic.INGEST,
    "crowd": Topic.CROWD,
    "grid": Topic.GRID,
    "learner": Topic.LEARNER,
    "rebuild": Topic.REBUILD,
    "fuser": Topic.FUSER,
    "api": Topic.INFERENCE,
}
