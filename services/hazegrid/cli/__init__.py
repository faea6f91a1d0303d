"""The `hazegrid` command, and the one place where services are wired to a runner."""
