"""The interface of a service, and the two runners that host services: `embedded` and `kafka`.

Read `service` first for the interface. Then read `host`, where `Host.checkpoint` sets the order in
which outputs, state and offsets are made durable.
"""
