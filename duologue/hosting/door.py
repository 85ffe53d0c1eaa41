"""The decision made on every request: is this the owner, a visitor, or a page to refuse?"""

from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal

from starlette.datastructures import Headers
from starlette.types import Scope

from duologue.hosting.policy import Policy

Verdict = Literal["owner", "visitor", "refused"]

_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")


@dataclass(frozen=True)
class Door:
    policy: Policy
    address: str  # Where the server listens.

    def verdict(self, scope: Scope) -> Verdict:
        """Anything short of a direct connection from this machine to a private app is a visitor."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A page's script cannot put these on a websocket, so DNS rebinding gains nothing by them.
        proxied = any(name.startswith(_PROXY_HEADERS) for name in headers)
        name, port = _split(host)

        listens_locally = is_loopback(self.address)
        if listens_locally and not (is_loopback(name) or proxied or self.policy.origins):
            return "refused"
        if origin is None:
            if scope["type"] == "websocket":
                return "refused"
        elif not self._own_page(origin, host, headers.get("x-forwarded-host", "")):
            return "refused"

        (peer, _), (_, own_port) = scope["client"] or ("", 0), scope["server"] or ("", 0)
        direct = is_loopback(peer) and is_loopback(name) and port == str(own_port) and not proxied
        return "owner" if direct and listens_locally and not self.policy.hosted else "visitor"

    def _own_page(self, origin: str, host: str, forwarded_host: str) -> bool:
        if origin in self.policy.origins:
            return True
        page = _authority(origin)
        if self.policy.origins and not is_loopback(_split(page)[0]):
            return False
        return bool(page) and page in (host, forwarded_host.split(",")[0].strip().lower())


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name == "localhost"


def _authority(origin: str) -> str:
    return origin.partition("://")[2].lower()


def _split(authority: str) -> tuple[str, str]:
    name, colon, port = authority.rpartition(":")
    return (name, port) if colon and port.isdigit() else (authority, "80")
