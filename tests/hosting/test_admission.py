"""Who counts as the owner. These requests are only described; none is sent anywhere."""

import os
import socket
import subprocess
import sys

import pytest

from duologue.hosting.admission import Admission
from duologue.hosting.policy import HostPolicy
from tests.support import missing

PUBLIC = {"DUOLOGUE_PUBLIC_URL": "https://chat.example.org/duologue"}
SIGN_IN = {
    "auth": {"redirect_uri": "https://chat.example.org/oauth2callback", "cookie_secret": "s"}
}
LOCAL = "localhost:8501"


def verdict(
    host=LOCAL, origin="same", *, bound="127.0.0.1", peer="127.0.0.1", settings=None, **headers
):
    headers |= {"host": host, "origin": f"http://{host}" if origin == "same" else origin}
    peer_port, own_port = headers.pop("ports", (50000, 8501))
    scope = {
        "type": headers.pop("kind", "websocket"),
        "method": "GET",
        "client": peer and (peer, peer_port),
        "server": (bound, own_port),
        "headers": [(k.replace("_", "-").encode(), v.encode()) for k, v in headers.items() if v],
    }
    return Admission(HostPolicy.read(settings or {}), bound).verdict(scope)


@pytest.mark.parametrize(
    ("host", "address"),
    [(LOCAL, "localhost"), ("127.0.0.1:8501", "127.0.0.1"), ("[::1]:8501", "::1")],
)
def test_a_direct_connection_on_loopback_is_the_owner(host, address):
    assert verdict(host, bound=address, peer="::1") == "owner"


@pytest.mark.parametrize(
    "change",
    [
        {"bound": "0.0.0.0"},
        {"bound": "::"},
        {"bound": "192.0.2.1"},
        {"peer": "192.0.2.7"},
        {"peer": None},
        {"host": "localhost:9000"},  # A forwarded port.
        {"host": "localhost"},
        {"forwarded": "for=127.0.0.1"},
        {"x_forwarded_for": "127.0.0.1"},
        {"x_forwarded_proto": "https"},
        {"x_real_ip": "127.0.0.1"},
        {"via": "1.1 proxy"},
        {"settings": PUBLIC},
        {"settings": SIGN_IN},
        {"settings": {"DUOLOGUE_DAILY_TOKENS": "0"}},
    ],
    ids=str,
)
def test_any_one_departure_from_that_makes_a_visitor(change):
    assert verdict(**change) == "visitor"


@pytest.mark.parametrize(
    "request_",
    [
        {"host": "192.0.2.1:8501", "bound": "0.0.0.0", "peer": "192.0.2.7"},
        {"host": "lab-machine:8501", "bound": "0.0.0.0", "peer": "192.0.2.7"},
        {"host": "chat.example.org", "x_forwarded_for": "192.0.2.7"},
        {"origin": "https://chat.example.org", "x_forwarded_host": "chat.example.org, inner"},
        {"origin": "https://chat.example.org", "settings": PUBLIC},  # A bare proxy_pass.
        {"origin": "https://chat.example.org", "settings": SIGN_IN},
        {"host": "chat.example.org", "origin": None, "kind": "http", "settings": PUBLIC},
        {"host": "192.0.2.1", "origin": None, "kind": "http", "settings": PUBLIC},  # Health check.
    ],
    ids=str,
)
def test_the_usual_ways_of_hosting_let_visitors_in(request_):
    assert verdict(**request_) == "visitor"


@pytest.mark.parametrize(
    "request_",
    [
        {"host": "rebound.example:8501"},
        {"host": "rebound.example:8501", "origin": None, "kind": "http"},
        {"host": "localhost.example:8501"},
        {"host": "127.0.0.1.example:8501"},
        {"host": ""},
        {"origin": "https://chat.example.org"},  # A bare proxy_pass, or any page on the web.
        {"origin": "http://localhost:3000"},
        {"origin": "http://localhost:3000", "kind": "http"},
        {"origin": "null"},
        {"origin": None},
        {"origin": "https://other.example", "bound": "0.0.0.0"},
        {"origin": "https://other.example", "x_forwarded_for": "192.0.2.7"},
        {"origin": "http://chat.example.org", "settings": PUBLIC},
        {"host": "rebound.example:8501", "settings": PUBLIC},
        {"host": "rebound.example:8501", "settings": PUBLIC, "bound": "0.0.0.0"},
    ],
    ids=str,
)
def test_a_foreign_host_or_origin_is_refused(request_):
    assert verdict(**request_) == "refused"


@pytest.mark.parametrize(("account", "expected"), [("root", "owner"), ("nobody", "visitor")])
def test_another_account_such_as_a_proxys_is_a_visitor_whatever_it_sends(account, expected):
    if sys.platform != "linux" or os.geteuid() != 0:
        missing("Connecting as another account needs root on Linux.")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        wait = ["bash", "-c", f"read < /dev/tcp/127.0.0.1/{port}"]
        with subprocess.Popen(wait, user=account, cwd="/"):
            connection, (_, peer_port) = server.accept()
            with connection:
                assert verdict(f"localhost:{port}", ports=(peer_port, port)) == expected
                page = {"kind": "http", "accept": "text/html", "ports": (peer_port, port)}
                assert verdict(f"localhost:{port}", **page) == expected
