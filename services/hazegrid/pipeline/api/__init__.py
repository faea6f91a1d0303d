"""The way out: history, queries, exports, alerts, the live stream and the pages."""
