"""What a service is, and the two runners that host one: `embedded` and `kafka`.

Start with `service` for the interface, then `host`, whose `Host.checkpoint` is the commit order.
"""
