"""Choose the proxy for one URL. httpx reads every proxy variable, and fails on any odd one."""

from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import httpx
from langchain_core.tools import ToolException


def proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """The proxy that the environment names for `url`, unless NO_PROXY exempts its host."""
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if not (address := proxies.get(scheme)) or _is_exempt(url, proxies.get("no", "")):
        return None
    address = address.replace("socks://", "socks5://") if "://" in address else f"http://{address}"
    # The address may hold a password, so errors name only its variable.
    variable = f"{scheme.upper()}_PROXY"
    try:
        proxy = httpx.Proxy(address)
    except (ValueError, httpx.InvalidURL):
        raise ToolException(f"{variable} is no HTTP or SOCKS5 proxy. Tell the user.") from None
    if proxy.url.scheme.startswith("socks") and not find_spec("socksio"):
        raise ToolException(
            f"{variable} is a SOCKS proxy. Tell the user to run: pip install socksio"
        )
    return proxy


def _is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    for entry in map(str.strip, no_proxy.split(",")):
        with suppress(ValueError):  # Addresses and ranges are matched here, and names below.
            if ip_address(url.host) in ip_network(entry.strip("[]"), strict=False):
                return True
    return "*" in map(str.strip, no_proxy.split(",")) or bool(proxy_bypass(url.netloc.decode()))
