import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.test import Client

from coordination.models import User
from dashboard.accounts import people, tokens


@pytest.fixture(autouse=True)
def _quick_static_files(settings):
    settings.WHITENOISE_AUTOREFRESH = True  # or each client lists them all


def account(role):
    return User.objects.filter(username=role).first() or people.add(role, role, None)


def browser(role=None, **options):
    """Signed in to an account that is named after its role."""
    client = Client(**options)
    if role:
        client.force_login(account(role), "django.contrib.auth.backends.ModelBackend")
    return client


def program(role):
    user = account(role)
    secret = tokens.make(user, f"token {user.tokens.count()}")
    return Client(headers={"Authorization": f"Bearer {secret}"}, enforce_csrf_checks=True)


class Hook(ThreadingHTTPServer):
    """A notification target. It answers `status` once `answering` is set."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"json://127.0.0.1:{self.server_port}/s3cret"
        self.status, self.received, self.answering = 200, [], threading.Event()
        self.answering.set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook():
    with Hook() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()
