"""An OpenID Connect provider on loopback, which vouches for whoever `claims` names."""

import base64
import hashlib
import json
import secrets
import threading
import time
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey

from dashboard import environment

CLIENT, SECRET = "wavecard", "s3cret"


class Provider(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, key):
        super().__init__(("127.0.0.1", 0), Endpoints)
        self.url = f"http://127.0.0.1:{self.server_port}"  # for a browser, another site than `localhost`
        self.key = self.signing_key = key
        self.claims = {"sub": "17", "preferred_username": "rita", "groups": ["editors"]}
        self.user_info, self.answer, self.codes = {}, {}, {}

    def way_back(self, asked):
        """Returns where a person who has signed in is sent."""
        self.codes[code := secrets.token_hex()] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state'], **self.answer})}"

    def tokens(self, form, authorization):
        asked = self.codes.pop(form["code"])
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        assert proof.decode().rstrip("=") == asked["code_challenge"]
        assert base64.b64decode(authorization.split()[1]).decode() == f"{CLIENT}:{SECRET}"
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT, "iat": now, "exp": now + 60, "nonce": asked["nonce"]}
        id_token = jwt.encode({"alg": "RS256", "kid": "1"}, claims | self.claims, self.signing_key)
        return {"access_token": "a", "token_type": "Bearer", "id_token": id_token}


class Endpoints(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if url.path == "/authorize":
            back = provider.way_back(dict(parse_qsl(url.query)))
            return self.send(f'<a href="{escape(back)}">It is me</a>', "text/html")
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        endpoints = {name: f"{provider.url}/{path}" for name, path in paths.items()}
        endpoints |= {"issuer": provider.url, "userinfo_endpoint": f"{provider.url}/me"}
        documents = {
            "/.well-known/openid-configuration": endpoints,
            "/keys": {"keys": [provider.key.as_dict(private=False)]},
            "/me": {"sub": provider.claims["sub"], **provider.user_info},
        }
        return self.send(json.dumps(documents.get(url.path)))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.send(json.dumps(self.server.tokens(form, self.headers["Authorization"])))

    def send(self, text, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def new_key():
    return RSAKey.generate_key(2048, {"kid": "1"})


@pytest.fixture(scope="session")
def provider_key():
    return new_key()


@pytest.fixture
def provider(provider_key, settings, monkeypatch):
    with Provider(provider_key) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        given = {"ISSUER": server.url, "CLIENT_ID": CLIENT, "CLIENT_SECRET": SECRET}
        for name, value in (given | {"OPERATORS": "platform", "REVIEWERS": "editors, Team Docs"}).items():
            monkeypatch.setenv(f"WAVECARD_OIDC_{name}", value)
        settings.WAVECARD_OIDC = environment.oidc()
        yield server
        server.shutdown()
