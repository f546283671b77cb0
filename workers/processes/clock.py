"""Tells the time on a machine that may sleep, in a process that may be stopped."""

import time

CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # macOS has only the second, which also counts
LONGEST_GAP = 0.3  # seconds


def now() -> float:
    """Returns seconds that go on while the machine is suspended, as a lease does."""
    return time.clock_gettime(CLOCK)


class AwakeClock:
    """Counts the seconds in which its process ran. Read it often: a long gap is taken for sleep."""

    def __init__(self) -> None:
        self._awake, self._read_at = 0.0, now()

    def __call__(self) -> float:
        before, self._read_at = self._read_at, now()
        self._awake += min(self._read_at - before, LONGEST_GAP)
        return self._awake
