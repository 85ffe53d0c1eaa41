"""An OpenID Connect provider on loopback, whose sign-in page believes whatever it is told."""

import base64
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT, SECRET = "duologue", "client-secret"

_FORM = """<form method="post">
<label>Subject <input name="sub"></label> <label>Email <input name="email"></label>
<label>Verified <input name="verified" type="checkbox"></label> <button>Continue</button>
</form>"""


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, {"kid": "1"})
        self.codes = {}

    def auth_table(self, app_url):
        """What the host would put in secrets.toml."""
        return {
            "redirect_uri": f"{app_url}/oauth2callback",
            "cookie_secret": secrets.token_hex(),
            "client_id": CLIENT,
            "client_secret": SECRET,
            "server_metadata_url": f"{self.url}/.well-known/openid-configuration",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        match urlsplit(self.path).path:
            case "/authorize":
                self._send(_FORM, "text/html")
            case "/keys":
                self._send(json.dumps(KeySet([self.server.key]).as_dict(private=False)))
            case "/.well-known/openid-configuration":
                metadata = {
                    "issuer": url,
                    "authorization_endpoint": f"{url}/authorize",
                    "token_endpoint": f"{url}/token",
                    "jwks_uri": f"{url}/keys",
                }
                self._send(json.dumps(metadata))
            case _:
                self.send_error(404)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            self._exchange(form)
        else:
            self._authorise(form, dict(parse_qsl(urlsplit(self.path).query)))

    def _authorise(self, form, query):
        code = secrets.token_hex()
        self.server.codes[code] = {
            "iss": self.server.url,
            "aud": query["client_id"],
            "nonce": query["nonce"],
            "iat": int(time.time()),
            "exp": int(time.time()) + 600,
            "sub": form["sub"],
            "email": form["email"],
            "email_verified": "verified" in form,
        }
        self.send_response(303)
        answer = urlencode({"code": code, "state": query["state"]})
        self.send_header("Location", f"{query['redirect_uri']}?{answer}")
        self.end_headers()

    def _exchange(self, form):
        credentials = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
        if credentials.decode() != f"{CLIENT}:{SECRET}":
            self.send_error(401)
            return
        claims = self.server.codes.pop(form["code"])
        signed = jwt.encode({"alg": "RS256", "kid": "1"}, claims, self.server.key)
        self._send(json.dumps({"token_type": "Bearer", "access_token": "a", "id_token": signed}))

    def _send(self, text, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def oidc():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
