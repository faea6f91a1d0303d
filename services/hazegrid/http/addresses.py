"""Turns a client's IP address into the key that rate limits count by."""

import ipaddress


def client_key(host: str) -> str:
    """Returns an IPv4 address as it is, and for an IPv6 address its /64 network.

    One IPv6 subscriber holds a whole /64, and could otherwise use a new address for each request.
    """
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.ip_network((address, 64), strict=False))
