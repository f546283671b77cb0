"""Serves tool calls at the worker's end of the tools' socket."""

import json
import logging
import secrets
import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from coordination.errors import BadInput, Refused
from workers.tools.registry import Toolbox
from workers.tools.wire import CALL_BYTES, SOCKET, TOKEN, TOO_LARGE, Answer

logger = logging.getLogger(__name__)

CALLS_AT_ONCE = 16  # for one attempt; further ones wait in the socket's backlog


@dataclass
class _Channel:
    """One attempt's socket, and the calls under way on it."""

    listener: socket.socket
    toolbox: Toolbox
    token: str
    calls: dict[socket.socket, threading.Thread] = field(default_factory=dict)
    open: bool = True


class ToolServer:
    """Listens for all attempts on one thread, so an attempt that calls no tool costs only a socket."""

    def __init__(self, folder: Path, after_call: Callable[[], None] = lambda: None) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        self._after_call = after_call
        self._lock = threading.Lock()
        self._selector = selectors.DefaultSelector()  # epoll and kqueue see sockets added while they wait
        self._closing, self._close = socket.socketpair()
        self._selector.register(self._closing, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._listen, name="tools", daemon=True)
        self._thread.start()

    @contextmanager
    def serve(self, toolbox: Toolbox) -> Iterator[dict[str, str]]:
        """Yields the variables that reach `toolbox`. They are worthless once the block is left."""
        path = self._folder / secrets.token_hex(6)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            listener.setblocking(False)
            channel = _Channel(listener, toolbox, secrets.token_hex(16))
            with self._lock:
                self._selector.register(listener, selectors.EVENT_READ, channel)
            try:
                yield {SOCKET: str(path), TOKEN: channel.token}
            finally:
                self._close_channel(channel)
                path.unlink(missing_ok=True)

    def close(self) -> None:
        self._close.close()
        self._thread.join()
        with self._lock:
            self._selector.close()
        self._closing.close()

    def _close_channel(self, channel: _Channel) -> None:
        with self._lock:
            channel.open = False
            with suppress(KeyError, ValueError):  # it was at its limit of calls, or the server is closed
                self._selector.unregister(channel.listener)
            threads = list(channel.calls.values())
            for connection in channel.calls:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)  # a silent caller must not hold the slot
        for thread in threads:
            thread.join()

    def _listen(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.data is None:
                    return
                with self._lock, suppress(OSError):  # the caller has gone again
                    if key.data.open:
                        self._accept(key.data)

    def _accept(self, channel: _Channel) -> None:
        connection, _ = channel.listener.accept()
        connection.setblocking(True)
        thread = threading.Thread(
            target=self._take, args=(channel, connection), name="tool call", daemon=True
        )
        channel.calls[connection] = thread
        thread.start()
        if len(channel.calls) == CALLS_AT_ONCE:
            self._selector.unregister(channel.listener)

    def _take(self, channel: _Channel, connection: socket.socket) -> None:
        try:
            with suppress(OSError), connection.makefile("rb") as requests:
                answer = _answer(channel, requests.readline(CALL_BYTES + 1))
                connection.sendall(json.dumps(asdict(answer)).encode() + b"\n")
            self._after_call()
        finally:
            with self._lock:
                connection.close()
                del channel.calls[connection]
                if channel.open and len(channel.calls) == CALLS_AT_ONCE - 1:
                    self._selector.register(channel.listener, selectors.EVENT_READ, channel)


def _answer(channel: _Channel, request: bytes) -> Answer:
    try:
        return Answer(_dispatch(channel, request))
    except BadInput as refusal:  # to an agent, a refusal like any other
        return Answer(str(refusal), 1)
    except Refused as refusal:
        return Answer(str(refusal), refusal.exit_code)
    except Exception:
        logger.exception("A tool failed")
        return Answer("The tool failed inside Wavecard. The worker's log has the error.", 1)


def _dispatch(channel: _Channel, request: bytes) -> str:
    if len(request) > CALL_BYTES:
        raise BadInput(TOO_LARGE)
    try:
        call = json.loads(request)
    except (ValueError, RecursionError):
        call = None
    match call:
        case {"token": str(token), "tool": str() | None as tool, "arguments": dict(arguments)}:
            if not (token.isascii() and secrets.compare_digest(token, channel.token)):
                raise Refused("That is not this attempt's token.")
            if tool is None:
                return " ".join(row.name for row in channel.toolbox.listed)
            return channel.toolbox.call(tool, arguments)
    raise BadInput("A tool call is one line of JSON, with a token, a tool and its arguments.")
