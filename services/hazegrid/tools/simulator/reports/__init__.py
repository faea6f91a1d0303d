"""PS-Sim: who reports what, where and when; and how to learn that from a real log."""
