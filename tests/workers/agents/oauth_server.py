"""A proxy on loopback that plays Claude's sign-in server itself, and forwards nothing."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOSTS = "DNS:platform.claude.com,DNS:console.anthropic.com,DNS:api.anthropic.com"


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as inside:
            Handler(inside, self.client_address, self.server)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.endswith("/oauth/token"):
            return self.do_GET()
        self.server.used.append(json.loads(body)["refresh_token"])
        tokens = {"access_token": "dummy-renewed", "refresh_token": "dummy-second", "expires_in": 28800}
        return self.send(200, tokens | {"scope": "user:inference"})

    def do_GET(self):
        self.send(404, {})

    def send(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


@contextmanager
def sign_in_server(folder):
    """Yields the variables that send a CLI to it, and the list of the refresh tokens that it gets."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=Scripted"]
    make += ["-addext", f"subjectAltName={HOSTS}", "-keyout", key, "-out", certificate]
    subprocess.run(make, check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.used, server.tls = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"HTTPS_PROXY": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        yield env | {"NODE_EXTRA_CA_CERTS": str(certificate)}, server.used
        server.shutdown()
