"""The embedded runner: every service in one process, over a durable queue in SQLite."""
