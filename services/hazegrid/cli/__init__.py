"""The `hazegrid` command, and the one place where services are wired to a runner.

`main.py` gathers the commands. Related commands share a module, which parses their options, wires
the parts together and prints. A command imports the heavy libraries inside its function, so that
`--help` is quick and `main` can set NumPy's environment before NumPy loads.
"""
