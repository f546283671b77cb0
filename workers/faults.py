"""Handles a worker's own faults: it repeats the step that failed, and never the agent.

A full disk and an absent database are waited out. Anything else gets a few tries, and then goes to a person.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Protocol, TypeVar

from django.db import Error as DatabaseError
from django.db import connection

from coordination.db import database, disks
from coordination.errors import Refused
from coordination.models import Order
from coordination.queries import heartbeats
from coordination.rules.outcomes import Ending, Outcome
from workers.disk_space import DiskSpace
from workers.processes.stop import Stop

logger = logging.getLogger(__name__)

DISK_FULL = "Its worker's disk was full"
WORKER_FAILED = "The worker failed"
CAUSES = (DISK_FULL, WORKER_FAILED)
TRIES = 3
PAUSE, LONGEST_PAUSE = 0.5, 8  # seconds

Result = TypeVar("Result")


class Persist(Protocol):
    def __call__(self, step: Callable[[], Result], /) -> Result: ...


class Fault(Exception):
    """A fault that has been put into words."""

    def __init__(self, reason: str, cause: str = WORKER_FAILED) -> None:
        super().__init__(cause)
        self.reason, self.cause = reason, cause


class LeaseInDoubt(Exception):
    """No command may run until the database renews the lease."""


def persist(
    action: Callable[[], Result],
    order: Order,
    room: DiskSpace,
    halt: Stop,
    *,
    tidy: Callable[[], None] = lambda: None,
    tries: int = TRIES,
) -> Result:
    """Repeats the action until it works, `halt` is set, or it has failed `tries` times for no known cause.

    `tidy` frees what the action can do without, when the disk is full.
    """
    pause, told = PAUSE, set()
    with ExitStack() as waiting:
        while True:
            try:
                return action()
            except Exception as error:
                hold_up = _hold_up(error)
                passing = hold_up or isinstance(error, (*database.DOWN, LeaseInDoubt))
                tries -= not passing
                if passing and halt.why == "released":
                    logger.warning("%s is stopped while it waits, and will have to run again.", order)
                if halt.why or not tries or (isinstance(error, Refused) and not passing):
                    raise
                if passing and hold_up not in told:
                    told.add(hold_up)
                    _announce(order, hold_up, room, error)
                    if hold_up:
                        waiting.enter_context(room.awaited(hold_up))
            connection.close()
            if hold_up:
                with suppress(OSError):
                    tidy()
                room.wait(halt, pause := min(2 * pause, LONGEST_PAUSE))
            else:
                halt.wait(PAUSE)


def _hold_up(error: Exception) -> str:
    """Returns the worker's `hold_up` if this error comes from a full disk, and otherwise ""."""
    if not disks.lacks_room(error):
        return ""
    if not isinstance(error, DatabaseError):
        return heartbeats.DISK_FULL
    disks.refusing_writes.set()
    return heartbeats.DATABASE_FULL


def _announce(order: Order, hold_up: str, room: DiskSpace, error: Exception) -> None:
    if not hold_up:
        logger.warning("%s waits for the database: %s", order, error)
        return
    disk = "The database's disk" if hold_up == heartbeats.DATABASE_FULL else f"The disk under {room.folder}"
    logger.warning("%s is full. %s keeps its work, and waits for room. Leave Wavecard running.", disk, order)


def ending(error: Exception, *, rerun: bool) -> Ending:
    """Describes a fault that lasted. Without `rerun`, only a person may have the order run again."""
    if isinstance(error, Fault):
        reason, cause = error.reason, error.cause
    else:
        reason, cause = repr(error), DISK_FULL if disks.lacks_room(error) else WORKER_FAILED
    if rerun:
        return Ending(Outcome.INTERRUPTED, f"{cause}: {reason}", cause)
    told = "Its agent had already run, and a retry runs it again."
    return Ending(Outcome.UNREAD, f"{cause}: {reason}\n{told}", cause)
