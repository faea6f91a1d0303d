"""Runs the services without Kafka.

`runner` has every service in one process, over a durable `queue` in SQLite. `scratch` is faster,
but keeps nothing, and serves only a replay.
"""
