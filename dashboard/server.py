"""Serves the dashboard from background threads.

Processes on one home share it. Whoever holds the lock serves, and publishes its address; the others
stand by, and one of them takes over when the holder exits, however it exits.
"""

import errno
import json
import logging
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from django.conf import settings
from filelock import BaseFileLock, FileLock, Timeout

from coordination.errors import BadInput, Refused
from dashboard import notifications, server_address

if TYPE_CHECKING:
    from django.core.handlers.wsgi import WSGIHandler

log = logging.getLogger(__name__)

PORT = 8400
EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}  # and a name under which each is reached


class Address(NamedTuple):
    url: str
    port: int


class Dashboard:
    def __init__(self, port: int | None, host: str = "127.0.0.1") -> None:
        if port is not None and not 0 <= port <= 65535:
            raise BadInput(f"A port is a number from 0 to 65535, not {port}.")
        self._host = host
        self._name = EVERYWHERE.get(host, f"[{host}]" if ":" in host else host)
        if not settings.WAVECARD_URL and self._name not in settings.ALLOWED_HOSTS:
            raise BadInput(f"To serve on {host}, set WAVECARD_URL to the address that people will open.")
        self._address = Address("", PORT if port is None else port)
        self._leaving = threading.Event()
        self._stack = ExitStack()

    @property
    def url(self) -> str:
        return settings.WAVECARD_URL or self._address.url

    @property
    def port(self) -> int:
        return self._address.port

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            server = stack.enter_context(ExitStack())
            if not self._take_over(server):
                standby = threading.Thread(target=self._stand_by, args=[server], daemon=True)
                standby.start()
                stack.callback(standby.join)
                stack.callback(self._leaving.set)
            stack.enter_context(notifications.sending(lambda: self.url))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def _stand_by(self, server: ExitStack) -> None:
        try:
            while not self._leaving.wait(0.25) and not self._take_over(server):
                pass
        except Refused as error:
            log.warning("The dashboard has stopped. %s", error)

    def _take_over(self, server: ExitStack) -> bool:
        """Starts serving unless another process does, and says whether this one now serves."""
        with _lock("address"), ExitStack() as stack:
            try:
                stack.enter_context(_lock("serving").acquire(blocking=False))
            except Timeout:
                self._address = _published() or self._address
                return False
            listener = stack.enter_context(_listen(self._host, self._address.port))
            port = listener.getsockname()[1]
            self._address = Address(settings.WAVECARD_URL or f"http://{self._name}:{port}", port)
            _file("json").write_text(json.dumps(self._address._asdict()))
            if not settings.WAVECARD_EMBEDDED:
                stack.enter_context(server_address.listed(self._address.url))
            stack.enter_context(_serving(listener))
            server.push(stack.pop_all())
            return True


def address() -> str | None:
    """Returns the address of the dashboard that is running on this home, if one is.

    The lock says whether it runs: the file alone could be a killed one's.
    """
    with _lock("address"):
        try:
            with _lock("serving").acquire(blocking=False):
                return None
        except Timeout:
            return published.url if (published := _published()) else None


def team_address() -> str:
    """Returns the address of a team's dashboard, on whichever machine it runs, or "" if none does."""
    return settings.WAVECARD_URL or (entry.url if (entry := server_address.look_up()) else "")


def _file(suffix: str) -> Path:
    return Path(settings.WAVECARD_HOME, f"dashboard.{suffix}")


def _lock(name: str) -> BaseFileLock:
    """Returns one of the two file locks.

    `serving` is the holder's. `address` makes taking it and publishing the address one step.
    """
    return FileLock(_file(f"{name}.lock"), thread_local=False)


def _published() -> Address | None:
    with suppress(FileNotFoundError):
        return Address(**json.loads(_file("json").read_text()))
    return None


def _listen(host: str, first: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in range(first, 65536):
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Refused(f"The dashboard cannot listen on {host}:{port}: {error.strerror}.") from None
    raise Refused(f"Every port from {first} up is in use. Choose a lower one, with --port.")


@contextmanager
def _serving(listener: socket.socket) -> Iterator[None]:
    """Serves on this socket while the block runs.

    Waitress's own `run` stops only on an exception in its thread, so this drives its loop through its
    internals. That is why pyproject.toml pins its version.
    """
    from waitress import wasyncore
    from waitress.server import create_server

    from dashboard.channel import Channel

    channels: dict[int, Any] = {}
    server: Any = create_server(
        _application,
        channels,
        sockets=[listener],
        threads=6,  # fewer than the database pool has connections, which the worker shares
        connection_limit=400,
        asyncore_use_poll=True,  # `select` fails on the high descriptors of a process with many slots
        max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        ident="",
    )
    server.channel_class = Channel
    stopping = threading.Event()

    def loop() -> None:
        while not stopping.is_set():
            wasyncore.loop(timeout=1, use_poll=True, map=channels, count=1)

    thread = threading.Thread(target=loop, name="dashboard", daemon=True)
    thread.start()
    try:
        yield
    finally:
        # The answer that finishes a job also ends its `run`: let that request have its response.
        server.task_dispatcher.shutdown(timeout=2)
        stopping.set()
        server.pull_trigger()
        thread.join()
        wasyncore.close_all(channels)


def _application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    return _handler()(environ, start_response)


@cache
def _handler() -> "WSGIHandler":
    """Returns Django's handler.

    It is made for the first request, so that a run that nobody looks at does not pay for it.
    """
    from django.core.handlers.wsgi import WSGIHandler

    return WSGIHandler()
