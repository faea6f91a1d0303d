"""Simulates cities and crowds of phone users, for the demo, the benchmarks and the tests.

`city` invents a whole city, and `overlay` puts a simulated crowd into a real one. `phones` turns
either into photos and reports, which `folder` writes to disk or `live` sends in real time.
`reports` is a separate simulator, of crowd reports alone.
"""
