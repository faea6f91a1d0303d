"""The addresses that limits count by."""

import ipaddress


def subscriber(host: str) -> str:
    """One IPv6 subscriber holds a whole /64."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.ip_network((address, 64), strict=False))
