"""Has `fork_server` start the `wavecard` script, through calls like those of `subprocess`."""

import atexit
import json
import os
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")  # by Python itself, so too late for a fork


def would_do(env):
    """Whether a fork would behave in this environment as a new Python does."""
    changed = dict(env.items() - os.environ.items())
    return sys.platform == "linux" and not any(name.startswith(READ_AT_START) for name in changed)


class Fork:
    """Like `subprocess.Popen`. Its three streams are open files."""

    def __init__(self, argv, *, stdin, stdout, stderr, cwd, env):
        self.args, self.returncode = argv, None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(_server(), [b"."], [each.fileno() for each in (theirs, stdin, stdout, stderr)])
            ours.sendall(json.dumps([argv, str(cwd), env]).encode() + b"\n")
            self._replies = ours.makefile("rb", buffering=0)
        self.pid = int(self._replies.readline())

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._replies], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._replies:
                self.returncode = int(self._replies.readline())
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(argv, *, cwd, env, input, timeout):
    """Like `subprocess.run`, with the output captured as text."""
    (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = _pipe(), _pipe(), _pipe()
    with stdin, stdout, stderr:
        fork = Fork(argv, stdin=stdin, stdout=stdout, stderr=stderr, cwd=cwd, env=env)
    with from_stdout, from_stderr, ThreadPoolExecutor() as pool:
        pool.submit(_write, to_stdin, input)
        outputs = [pool.submit(pipe.read) for pipe in (from_stdout, from_stderr)]
        try:
            code = fork.wait(timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(argv, code, *(each.result() for each in outputs))


def _pipe():
    return map(open, os.pipe(), "rw")


def _write(pipe, text):
    with pipe:
        pipe.write(text)


@cache
def _server():
    """Starts the server, which ends when this process does."""
    ours, theirs = socket.socketpair()
    with theirs:
        argv = [sys.executable, "-P", "-m", "tests.support.fork_server"]
        process = subprocess.Popen(argv, stdin=theirs, stdout=theirs)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours
