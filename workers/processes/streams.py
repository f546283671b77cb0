"""Serves the pipes to one command from one thread, so that none of them can block another."""

import os
import select
import weakref
from collections.abc import Callable
from contextlib import suppress

CHUNK = 64 * 1024
LARGEST_PIPE = 1024 * 1024
LONGEST_WAIT = 3600  # seconds; poll counts milliseconds in 32 bits


class Streams:
    def __init__(
        self, stdin: bytes, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None]
    ) -> None:
        (their_in, self._in), (out, their_out) = os.pipe(), os.pipe()
        err, their_err = (out, their_out) if on_stderr == on_stdout else os.pipe()  # one keeps their order
        self.theirs = [their_in, their_out, their_err]
        self.poll = select.poll()
        self._unsent = memoryview(stdin)
        self._readers = {out: on_stdout, err: on_stderr}
        self._watched: dict[int, Callable[[], None]] = {}
        self._open = {self._in, out, err}
        for fd in self._open:
            self.poll.register(fd, select.POLLOUT if fd == self._in else select.POLLIN)
        os.set_blocking(self._in, False)
        self._feed()

    def handed_over(self) -> None:
        """Closes this process's copies of the command's ends of the pipes."""
        theirs, self.theirs = set(self.theirs), []
        for fd in theirs:
            os.close(fd)

    def watch(self, fd: int, on_ready: Callable[[], None]) -> None:
        """Calls back whenever there is something to read from a descriptor, until that hangs up."""
        self._watched[fd] = on_ready
        self.poll.register(fd, select.POLLIN)

    def pump(self, timeout: float | None) -> list[int]:
        """Waits until something is ready, serves the pipes, and returns all that was ready."""
        seconds = LONGEST_WAIT if timeout is None else min(max(timeout, 0), LONGEST_WAIT)
        ready = []
        for fd, events in self.poll.poll(seconds * 1000):
            ready.append(fd)
            if fd in self._readers:
                self._read(fd, events)
            elif fd == self._in and fd in self._open:
                self._feed()
            elif fd in self._watched and events & select.POLLIN:
                self._watched[fd]()
            elif fd in self._watched:
                self.poll.unregister(fd)
        return ready

    def drain(self) -> None:
        """Takes what the pipes still hold. It waits for no end: a process outside the tree may have one."""
        for _ in range(LARGEST_PIPE // CHUNK):
            if not self._readers or self._readers.keys().isdisjoint(self.pump(0)):
                return

    def close(self) -> None:
        self.handed_over()
        while self._open:
            os.close(self._open.pop())

    def _read(self, fd: int, events: int) -> None:
        if events & select.POLLIN and (data := os.read(fd, CHUNK)):
            self._readers[fd](data)
        else:
            del self._readers[fd]
            self._shut(fd)

    def _feed(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._in, self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._shut(self._in)

    def _shut(self, fd: int) -> None:
        self.poll.unregister(fd)
        self._open.remove(fd)
        os.close(fd)


class Bell:
    """Wakes a poll from another thread."""

    def __init__(self) -> None:
        self._heard, self._rung = os.pipe()
        for fd in (self._heard, self._rung):
            os.set_blocking(fd, False)
            weakref.finalize(self, os.close, fd).atexit = False

    def fileno(self) -> int:
        return self._heard

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._rung, b"!")

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._heard, CHUNK)
