"""The proxy for a connection, if the environment or the system sets one."""

import ssl
from urllib.parse import urlsplit

from duologue.domain.connection import Connection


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
