"""Watches the room on a worker's disk, and waits for more."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coordination.db import disks
from coordination.rules.limits import MB
from workers.processes.stop import Stop

SCARCE = 1024 * MB  # with more free than this, a program that ran out of room has itself to blame
POLL = 0.5  # seconds


class DiskSpace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.waiting: list[str] = []  # per piece of work that waits, which disk it waits for
        self._seen_full = -math.inf

    def full(self) -> bool:
        if full := disks.full(self.folder):
            self._seen_full = time.monotonic()
        return full

    def scarce(self) -> bool:
        return disks.free(self.folder) < SCARCE

    def may_have_failed(self, since: float, said: str) -> bool:
        """Returns whether a program that began then, and said this, may have lacked room."""
        return self.full() or self._seen_full >= since or (disks.mentions_no_room(said) and self.scarce())

    @contextmanager
    def awaited(self, hold_up: str) -> Iterator[None]:
        """Lists a piece of work as waiting for this disk while the block runs."""
        self.waiting.append(hold_up)
        try:
            yield
        finally:
            self.waiting.remove(hold_up)

    def wait(self, halt: Stop, seconds: float) -> None:
        """Waits until room has been made, or that long: each try fills the disk again, for everyone on it."""
        enough, deadline = disks.free(self.folder) + disks.LEAST_SPACE, time.monotonic() + seconds
        while not halt.wait(POLL) and disks.free(self.folder) < enough and time.monotonic() < deadline:
            pass
