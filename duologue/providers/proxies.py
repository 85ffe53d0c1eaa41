"""The proxy for a connection, if the environment or the system sets one."""

import ssl
from typing import Any
from urllib.parse import urlsplit

from duologue.domain.connection import Connection
from duologue.errors import ProviderError


def proxy_for(connection: Connection) -> str | None:
    """A server on this machine is never reached through one."""
    if connection.on_this_machine:
        return None
    import urllib.request

    address, proxies = urlsplit(connection.url or "https://"), urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.netloc):
        return None
    scheme, _, place = proxy.rpartition("://")
    return f"{ {'': 'http', 'socks': 'socks5'}.get(scheme, scheme) }://{place}"


def shown(proxy: str) -> str:
    """Without any password."""
    scheme, _, place = proxy.partition("://")
    return f"{scheme}://{place.rpartition('@')[2]}"


def verification(connection: Connection) -> ssl.SSLContext | bool:
    """Loading the certificates takes 50 ms. Without them, no redirect to HTTPS is trusted."""
    plain = connection.on_this_machine and connection.url.startswith("http:")
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True


def transport(http: Any, connection: Connection) -> Any:
    """A transport of `http`, which is httpx or httpx2.

    Left to itself, a client reads every proxy variable, and fails on one that it has no use for.
    """
    proxy = proxy_for(connection)
    limits = http.Limits(max_connections=None, max_keepalive_connections=100)
    try:
        return http.AsyncHTTPTransport(proxy=proxy, limits=limits, verify=verification(connection))
    except (ValueError, http.InvalidURL):
        cause = f"“{connection.name}” cannot be reached through the proxy {shown(proxy or '')}."
        advice = "Set ALL_PROXY or HTTPS_PROXY to an http:// or socks5:// address, or unset it."
        raise ProviderError("setup", f"{cause} {advice}") from None
