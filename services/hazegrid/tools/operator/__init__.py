"""Implements the operator's commands that read a server's data or change its past readings."""
