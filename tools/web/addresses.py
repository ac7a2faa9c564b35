"""Decide which network addresses a URL chosen by a model may reach."""

import socket
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from langchain_core.tools import ToolException

_NAT64 = IPv6Network("64:ff9b::/96")
# Azure's platform services answer at this address, which is in a public range.
_AZURE_PLATFORM = IPv4Address("168.63.129.16")


def is_public(address: str) -> bool:
    """Whether an IP address belongs to one host on the open internet."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.is_site_local:
            return False
        # These forms are routed to the IPv4 address that they hold.
        translated = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or ip == _AZURE_PLATFORM)


def public_addresses(host: str) -> list[str]:
    """Resolve `host`, and refuse it unless every one of its addresses is public."""
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not all(map(is_public, addresses)):
        raise ToolException(
            f"Refused: {host} is a private or local address. Use a public URL. "
            "Only the user can allow it, with allow_private or REACTGRAPH_ALLOW_PRIVATE."
        )
    return addresses
