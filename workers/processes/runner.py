"""Runs commands under a supervisor. This is the worker's side."""

import os
import secrets
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workers.processes import clock, wire
from workers.processes.leftovers import MARK, end_leftovers, end_marked
from workers.processes.sandbox import Enclosure, Sandbox
from workers.processes.stop import Stop
from workers.processes.streams import Bell, Streams

__all__ = ["Exit", "Runner", "Sandbox", "Stop", "end_leftovers"]

SUPERVISOR = Path(__file__).with_name("supervisor.py")
LONGEST_GRACE = 5  # seconds from SIGTERM to SIGKILL
PATIENCE = 5  # seconds past the grace, after which a silent supervisor counts as dead


@dataclass(frozen=True)
class Exit:
    code: int  # negative for a signal
    stopped: str = ""  # the Stop's why; "lease" if renewals ceased; "supervisor" if that died
    missing: str = ""  # why the program could not be started
    refused: Sequence[str] = ()  # the hosts that a strict sandbox kept it from


class SupervisorLost(Exception):
    """The supervisor is dead or silent. It is no OSError, which a caller's own callback may raise."""


class Runner:
    """Runs one command at a time; a second caller waits. A supervisor starts when one is needed."""

    def __init__(self, lease: float, marker: str) -> None:
        self._lease = lease
        self._grace = min(lease / 4, LONGEST_GRACE)
        self._mark = f"{marker}/{secrets.token_hex(8)}"
        self._deadline = clock.now() + lease / 2
        self._renewals = 0
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._sessions: list[int] = []  # of the running command
        self._bell = Bell()
        self._busy = threading.Lock()
        self._closing = False

    def renew(self, at: float | None = None) -> None:
        """Says that the lease held at that `clock.now()`, or now.

        Half a lease after that time the command is paused, and half a lease after the last call it ends.
        """
        self._deadline = (clock.now() if at is None else at) + self._lease / 2
        self._renewals += 1
        if self._busy.locked():
            self._bell.ring()

    def start(self) -> None:
        """Starts the supervisor and waits until it is ready, so that the first command need not."""
        with self._busy:
            self._start()
            try:
                self._send(("ready",))
                self._receive()
            except SupervisorLost:  # `run` tries another, and says what becomes of it
                self._abandon()

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stop: Stop,
        sandbox: Sandbox | None,
        stdin: bytes = b"",
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
    ) -> Exit:
        """Runs a command, and returns when it and all that it started are gone."""
        with closing(Enclosure(sandbox, env)) as enclosure:
            try:
                request = *_request(argv, cwd, {**enclosure.env, MARK: self._mark}), *enclosure.encode()
            except UnicodeEncodeError as error:
                why = f"{argv[0]}: its arguments or environment are not text ({error.reason})"
                return Exit(127, missing=why)
            ended = self._run(request, enclosure, stop, stdin, on_stdout, on_stderr)
        return replace(ended, refused=enclosure.refused) if enclosure.refused else ended

    def _run(
        self,
        request: tuple[object, ...],
        enclosure: Enclosure,
        stop: Stop,
        stdin: bytes,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
    ) -> Exit:
        with self._busy:
            if stop.why or clock.now() >= self._deadline:
                return Exit(-signal.SIGTERM, stop.why or "lease")
            self._start()
            with closing(Streams(stdin, on_stdout, on_stderr)) as streams, stop.on_set(self._bell.ring):
                try:
                    result = self._follow(request, enclosure, streams, stop)
                    if result.stopped == "supervisor":  # it is on its way out, and must get no more
                        self._dismiss()
                except SupervisorLost:
                    self._abandon()
                    result = Exit(-signal.SIGKILL, "supervisor")
                except BaseException:
                    self._dismiss()
                    raise
                finally:
                    self._sessions = []
                streams.drain()
                return result

    def close(self) -> None:
        """Ends the supervisor, and the command if one is running. A later `run` starts a new one."""
        self._closing = True
        self._bell.ring()
        with self._busy:
            self._dismiss()
            self._closing = False

    def _follow(
        self, request: tuple[object, ...], enclosure: Enclosure, streams: Streams, stop: Stop
    ) -> Exit:
        told = self._renewals
        self._send(("run", self._deadline, *request), streams.theirs)
        streams.handed_over()
        streams.poll.register(self._channel, select.POLLIN)
        streams.poll.register(self._bell, select.POLLIN)
        give_up: float | None = None
        while True:
            ready = streams.pump(stop.remaining() if give_up is None else give_up - time.monotonic())
            if self._bell.fileno() in ready:
                self._bell.clear()
            if self._channel.fileno() in ready:
                match self._receive():
                    case ("gate", listener):
                        enclosure.watch_calls(streams, listener)
                    case ("started", pid):
                        enclosure.watch_proxy(streams)
                        self._sessions = [pid]
                    case ("ended", code, stopped, missing):
                        stopped = stopped or stop.why or ("supervisor" if self._closing else "")
                        return Exit(code, stopped, missing)
            elif give_up is not None and time.monotonic() >= give_up:
                raise SupervisorLost
            if give_up is None and (stop.why or self._closing):
                self._send(("stop",))
                give_up = time.monotonic() + self._grace + PATIENCE
            elif give_up is None and told != self._renewals:
                told = self._renewals
                self._send(("renew", self._deadline))

    def _send(self, message: tuple[object, ...], fds: Sequence[int] = ()) -> None:
        try:
            wire.send(self._channel, message, fds)
        except OSError as error:
            raise SupervisorLost from error

    def _receive(self) -> tuple[Any, ...]:
        try:
            message, fds = wire.receive(self._channel)
        except OSError as error:
            raise SupervisorLost from error
        return (*message, *fds)

    def _start(self) -> None:
        if self._supervisor and self._supervisor.poll() is None:
            return
        self._dismiss()
        self._channel, theirs = socket.socketpair()
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):  # `settimeout` would poll before each call
            self._channel.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", PATIENCE, 0))
        # Some builds of Python cannot start without their library path.
        env = {name: value for name in ["LD_LIBRARY_PATH"] if (value := os.environ.get(name))}
        with theirs:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", SUPERVISOR, str(self._lease), str(self._grace)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={**env, MARK: self._mark},
                start_new_session=True,  # out of reach of Ctrl-C in the worker's terminal
            )

    def _dismiss(self) -> None:
        """Lets the supervisor end its command and leave."""
        if self._supervisor:
            self._channel.close()
            with suppress(subprocess.TimeoutExpired):
                self._supervisor.wait(self._grace + PATIENCE)
            if self._supervisor.returncode != 0:
                self._abandon()
            self._supervisor = None

    def _abandon(self) -> None:
        """Does the work of a supervisor that is dead or frozen."""
        if self._supervisor:
            self._channel.close()
            end_marked(self._mark.__eq__, self._sessions)
            self._supervisor.kill()
            self._supervisor.wait()
            self._supervisor = None


def _request(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> tuple[object, ...]:
    """Encodes a command for the supervisor, in bytes since that does not share the worker's locale."""
    return (
        [os.fsencode(word) for word in argv],
        os.fsencode(cwd.absolute()),
        {os.fsencode(name): os.fsencode(value) for name, value in env.items()},
    )
