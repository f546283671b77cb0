"""Carries messages between a runner and its supervisor. Both are the same Python, so marshal will do."""

from __future__ import annotations

import marshal
import os
import socket
from collections.abc import Sequence

TYPE_CHECKING = False  # importing `typing` would take a sixth of a supervisor's start
if TYPE_CHECKING:
    from typing import Any

HEADER = 4


def send(channel: socket.socket, message: tuple[Any, ...], fds: Sequence[int] = ()) -> None:
    body = marshal.dumps(message)
    data = len(body).to_bytes(HEADER) + body
    sent = socket.send_fds(channel, [data], fds) if fds else 0
    if sent < len(data):
        channel.sendall(data[sent:])


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Returns the next message and its files. Raises ConnectionError if the other end is gone."""
    header, fds, _, _ = socket.recv_fds(channel, HEADER, 3)
    for fd in fds:
        os.set_inheritable(fd, False)
    header += _read(channel, HEADER - len(header))
    return marshal.loads(_read(channel, int.from_bytes(header))), fds


def _read(channel: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := channel.recv(size - len(data))):
            raise ConnectionResetError
        data += more
    return data
