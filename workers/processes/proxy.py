"""Carries a strict command's web traffic to the hosts that it may reach. It decrypts nothing."""

import base64
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPMessage, parse_headers
from io import BufferedReader
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from coordination.rules.hosts import Host

CHUNK = 64 * 1024
PATIENCE = 30  # seconds, to connect
AT_ONCE = 256  # connections of one command
NOT_PASSED_ON = ("host", "connection", "proxy-connection", "proxy-authorization")


class Connections:
    """Serves one command's connections to the proxy, a thread for each."""

    def __init__(self, admit: Callable[[Host], bool], env: Mapping[str, str]) -> None:
        """`admit` judges a host, and notes a refusal. `env` may name the user's own proxy, to go through."""
        self._admit = admit
        self._env = {name.lower(): value for name, value in sorted(env.items())}
        self._open: set[socket.socket] = set()
        self._closed = False

    def serve(self, client: socket.socket) -> None:
        if len(self._open) >= 2 * AT_ONCE:
            client.close()
            return
        self._open.add(client)
        threading.Thread(target=self._serve, args=[client], name="proxy", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        for each in list(self._open):
            _shut(each, socket.SHUT_RDWR)

    def _serve(self, client: socket.socket) -> None:
        with client, client.makefile("rb") as requests, suppress(OSError):
            try:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._forward(client, requests)
            except (ValueError, HTTPException):
                _reply(client, HTTPStatus.BAD_REQUEST, "This is a proxy for http:// and https://.")
        self._open.discard(client)

    def _forward(self, client: socket.socket, requests: BufferedReader) -> None:
        method, target, version = requests.readline(CHUNK).decode("latin-1").split()
        headers, is_tunnel = parse_headers(requests), method == "CONNECT"
        host = Host.parse(target) if is_tunnel else Host.of_url(target)
        if not host.port or "*" in host.name or not (is_tunnel or target.startswith("http://")):
            raise ValueError
        if not self._admit(host):
            return _reply(client, HTTPStatus.FORBIDDEN, f"Wavecard's sandbox does not allow {host}.")
        onward = self._onward(host, "https" if is_tunnel else "http")
        # The user's proxy must get one request alone: a second could name any host.
        size = int(headers.get("Content-Length", 0)) if onward and not is_tunnel else None
        if size is not None and (size < 0 or "Transfer-Encoding" in headers):
            return _reply(client, HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length, or use https://.")
        try:
            server = _connect(host, onward, is_tunnel)
        except (OSError, HTTPException) as error:
            return _reply(client, HTTPStatus.BAD_GATEWAY, f"{host} could not be reached: {error}")
        self._open.add(server)
        try:
            if is_tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                server.sendall(_head(method, urlsplit(target), version, headers, onward))
            if not self._closed:
                _relay(client, requests, server, size)
        finally:
            self._open.discard(server)
            server.close()

    def _onward(self, host: Host, scheme: str) -> SplitResult | None:
        """Returns the user's own proxy for this host, if there is one."""
        url = self._env.get(f"{scheme}_proxy") or self._env.get("all_proxy")
        exceptions = {"no": self._env.get("no_proxy", "")}
        if not url or host.is_local or proxy_bypass_environment(f"{host.name}:{host.port}", exceptions):
            return None
        return urlsplit(url if "://" in url else f"http://{url}")


def _connect(host: Host, onward: SplitResult | None, is_tunnel: bool) -> socket.socket:
    if onward and onward.scheme != "http":
        raise OSError(f"the sandbox can go through an http:// proxy, and yours is {onward.scheme}://")
    name, port = (onward.hostname or "", onward.port or 80) if onward else host
    connection = HTTPConnection(name, port, timeout=PATIENCE)
    if onward and is_tunnel:
        connection.set_tunnel(host.name, host.port, _credentials(onward))
    connection.connect()
    server: socket.socket = connection.sock
    server.settimeout(None)
    return server


def _credentials(proxy: SplitResult) -> dict[str, str]:
    pair = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode()
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"} if proxy.username else {}


def _head(
    method: str, url: SplitResult, version: str, headers: HTTPMessage, onward: SplitResult | None
) -> bytes:
    """Returns the start of a plain request, as the server or the user's proxy is to get it."""
    name = url.netloc.rpartition("@")[2]
    target = f"http://{name}" * bool(onward) + (url.path or "/") + f"?{url.query}" * bool(url.query)
    own = {"Host": name, "Connection": "close"} | (_credentials(onward) if onward else {})
    kept = [(key, value) for key, value in headers.items() if key.lower() not in NOT_PASSED_ON]
    fields = [f"{key}: {' '.join(value.split())}" for key, value in [*own.items(), *kept]]
    return "\r\n".join([f"{method} {target} {version}", *fields, "", ""]).encode("latin-1")


def _relay(client: socket.socket, requests: BufferedReader, server: socket.socket, size: int | None) -> None:
    """Copies both ways until the server has finished. Of the client's bytes, `size` at most are sent."""

    def send(left: int | None) -> None:
        with suppress(OSError):
            while data := requests.read1(CHUNK if left is None else min(left, CHUNK)):
                server.sendall(data)
                left = None if left is None else left - len(data)
        if left != 0:
            _shut(server, socket.SHUT_WR)

    sending = threading.Thread(target=send, args=[size], name="proxy", daemon=True)
    sending.start()
    with suppress(OSError):
        while data := server.recv(CHUNK):
            client.sendall(data)
    _shut(client, socket.SHUT_RDWR)
    _shut(server, socket.SHUT_RDWR)
    sending.join()


def _reply(client: socket.socket, status: HTTPStatus, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Length: {len(body)}\r\nConnection: close"
    client.sendall(f"{head}\r\n\r\n".encode() + body)


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)
