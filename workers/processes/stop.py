"""Defines the signal that ends an attempt early."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stop:
    """A request to stop, with its cause. It is set once, from any thread: the first cause wins.

    A timeout needs no thread: it takes effect when someone looks. So whoever waits for `on_set` waits at
    most `remaining()` seconds, and then reads `why`.
    """

    def __init__(self, timeout: float | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._deadline = None if timeout is None else clock() + timeout
        self._why = ""
        self._callbacks: list[Callable[[], object]] = []
        self._changed = threading.Condition()

    def set(self, why: str) -> None:
        with self._changed:
            if self._why:
                return
            self._why = "timeout" if self.remaining() == 0 else why
            self._changed.notify_all()
            for callback in tuple(self._callbacks):  # under the lock, so none runs after its block ended
                callback()

    @property
    def why(self) -> str:
        if not self._why and self.remaining() == 0:
            self.set("timeout")
        return self._why

    def remaining(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - self._clock(), 0)

    def extend(self, seconds: float) -> None:
        """Puts the timeout off, unless it has already come."""
        with self._changed:
            if self._deadline is not None and not self.why:
                self._deadline += seconds

    def wait(self, timeout: float | None = None) -> bool:
        limits = [limit for limit in (timeout, self.remaining(), threading.TIMEOUT_MAX) if limit is not None]
        with self._changed:
            return bool(self._changed.wait_for(lambda: self.why, min(limits)))

    @contextmanager
    def on_set(self, callback: Callable[[], object]) -> Iterator[None]:
        """Calls back once if this is set before or during the block. The callback must not block."""
        with self._changed:
            if self.why:
                callback()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._changed:
                self._callbacks.remove(callback)
