"""Tracks what a slot knows of its lease, without asking the database."""

import threading
from collections.abc import Sequence

from workers.processes import clock
from workers.processes.runner import Runner, Stop

POLL = 0.05  # seconds


class Lease:
    """Holds for half its length after each renewal. Then it is in doubt, and the slot's work is paused.

    It is given up only after that much time awake with no news, so a sleep alone never ends it.
    """

    def __init__(self, seconds: float, runners: Sequence[Runner]) -> None:
        self._half, self._runners = seconds / 2, runners
        self._renewed = 0.0
        self._in_doubt = 0.0  # seconds, up to the last renewal
        self._awake = clock.AwakeClock()
        self._heard = 0.0
        self._lock = threading.RLock()

    def renew(self, at: float | None = None) -> None:
        """Notes that the lease was renewed at that `clock.now()`, or now."""
        with self._lock:
            now, worked = clock.now(), self.worked()
            self._renewed = max(self._renewed, now if at is None else at)
            self._in_doubt = min(now, self._renewed + self._half) - worked
            self.keep()

    def keep(self) -> None:
        """Puts off giving it up. Work stays paused until a renewal."""
        with self._lock:
            self._heard = self._awake()
            for runner in self._runners:
                runner.renew(self._renewed)

    @property
    def given_up(self) -> bool:
        with self._lock:
            return self._awake() - self._heard > self._half

    def wait(self, stop: Stop) -> bool:
        """Waits while it is in doubt. Returns whether work may go on."""
        while clock.now() >= self._renewed + self._half:
            if self.given_up or stop.wait(POLL):
                return False
        return True

    def worked(self) -> float:
        """Returns the time on a clock for timeouts, which stands still while the work is paused."""
        with self._lock:
            return min(clock.now(), self._renewed + self._half) - self._in_doubt
