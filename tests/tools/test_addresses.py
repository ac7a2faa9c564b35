"""The address check alone. Nothing here opens a connection."""

import socket

import pytest
from langchain_core.tools import ToolException

from reactgraph.tools.web.addresses import is_public, public_addresses

NOT_PUBLIC = """
    127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1
    168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fec0::1 ff0e::1
    ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "64:ff9b::8.8.8.8"])
def test_public(address):
    assert is_public(address)


def test_one_private_address_among_public_ones_refuses_the_host(monkeypatch):
    answers = [(0, 0, 0, "", (address, 0)) for address in ("8.8.8.8", "10.0.0.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: answers)
    with pytest.raises(ToolException, match="private or local"):
        public_addresses("mixed.test")
    answers.pop()
    assert public_addresses("mixed.test") == ["8.8.8.8"]
