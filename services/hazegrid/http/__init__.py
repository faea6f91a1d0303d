"""The HTTP server, with its authentication and its limits on connections, work and memory."""
