"""Bounds what requests cost a server: its connections, its work, and the bytes that it holds."""
