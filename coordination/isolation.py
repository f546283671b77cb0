"""Runs a parser of untrusted files in a small process of its own.

A crafted file can crash a parser, or keep it busy for minutes where no other thread can interrupt it. In a
worker or the dashboard that would stall every page and lease. PDFium also serves only one thread at a time.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import LifoQueue
from typing import Any, TypeVar, cast

from coordination.rules.limits import MB

PROCESSES = 4
MEMORY = 4096 * MB  # for each

T = TypeVar("T")
Process = subprocess.Popen[bytes]

_idle: LifoQueue[Process | None] = LifoQueue()  # None stands for one that has not been needed yet
for _ in range(PROCESSES):
    _idle.put(None)


class GaveUp(Exception):
    """The function crashed, or took too much time or memory."""


def isolated(seconds: float, function: Callable[..., T], *arguments: object) -> T:
    """Calls a module's function in another process, which ends after this much processor time."""
    process = _idle.get()
    try:
        if process is None or process.poll() is not None:
            process = _start()
        result, error = _ask(process, (seconds, function, arguments))
    except BaseException:  # also an interrupt, after which the next caller would get this one's answer
        if process:
            process.kill()
            process.wait()
        raise
    finally:
        _idle.put(process)
    if error:
        raise error
    return cast(T, result)


def _start() -> Process:
    """Starts a process that ends when its input does, however this one ends."""
    argv = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def _ask(process: Process, request: object) -> Any:
    assert process.stdin
    assert process.stdout
    try:
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        raise GaveUp from None


def _serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (1, 2):  # parsers print their complaints
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    with suppress(ValueError, OSError):  # macOS, or a lower limit that already holds
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    while requests.peek(1):
        seconds, function, arguments = pickle.load(requests)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process
        answer: tuple[object, Exception | None]
        try:
            answer = function(*arguments), None
        except Exception as error:
            answer = None, error
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
