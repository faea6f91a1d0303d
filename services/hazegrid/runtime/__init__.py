"""The interface of a service, and the runners that host services, in `embedded` and `kafka`.

Read `service` first for the interface. Then read `host`, where `Host.checkpoint` sets the order in
which outputs, state and offsets are made durable.
"""
