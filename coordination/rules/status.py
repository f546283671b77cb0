"""Derives an order's status from the evidence of its current round. Nothing else sets it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from coordination.rules.outcomes import Outcome

INTERRUPTIONS = 5  # this many in a row make an order stuck


class Status(StrEnum):
    WAITING = "waiting"
    READY = "ready"
    RUNNING = "running"
    DONE = "done"
    STUCK = "stuck"
    WAIVED = "waived"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"


WITH_RESULT = (Status.DONE, Status.WAIVED)
DROPPED = (Status.SKIPPED, Status.CANCELLED)
PASSED_OVER = (Status.STUCK, *DROPPED)  # in a queue of writers
UNFINISHED = (Status.WAITING, Status.READY, Status.RUNNING, Status.STUCK)

CANCELLING = ("cancel", "stop")  # the other answers that drop an order skip it

USES_ATTEMPT = (Outcome.DONE, Outcome.FAILED, Outcome.IN_REVIEW, Outcome.UNREAD, Outcome.OUTDATED)
NEEDS_PERSON = (Outcome.ASKED, Outcome.UNREAD, Outcome.CONFLICT, Outcome.OUTDATED)
INTERRUPTED = (Outcome.INTERRUPTED, Outcome.LOST)


class Trace(NamedTuple):
    """What an attempt left behind."""

    id: int
    outcome: str
    output: str = ""
    bases: Sequence[str] = ()
    proven: bool = False  # its output is stored, and a re-check passed exactly that order and output
    approved: bool = False


@dataclass(slots=True)
class Evidence:
    attempts: Sequence[Trace]  # of the current round, oldest first
    allowed: int
    dropped_by: str = ""  # the answer with which a person dropped it
    superseded: bool = False
    confirm: bool = False  # it acts on the outside world, so each attempt takes a yes
    confirmed: bool = False
    children: bool = False  # some are unfinished

    @property
    def last(self) -> str | None:
        return self.attempts[-1].outcome if self.attempts else None

    @property
    def result(self) -> Trace | None:
        for attempt in self.attempts:
            if attempt.approved or (attempt.outcome == Outcome.DONE and attempt.proven):
                return attempt
        return None

    @property
    def latest(self) -> Trace | None:
        """The attempt that the status rests on."""
        return self.result or (self.attempts[-1] if self.attempts else None)

    @property
    def used(self) -> int:
        return sum(attempt.outcome in USES_ATTEMPT for attempt in self.attempts)

    @property
    def failures(self) -> int:
        return sum(attempt.outcome == Outcome.FAILED for attempt in self.attempts)


def interruptions(attempts: Sequence[Trace]) -> int:
    """Counts the interrupted attempts in a row at the end."""
    count = 0
    for attempt in attempts:
        count = count + 1 if attempt.outcome in INTERRUPTED else 0
    return count


def derive(evidence: Evidence, *, held: bool = False, abandoned: bool = False) -> Status:
    """Returns the status that follows from the evidence.

    `held`: something it starts from is not released. `abandoned`: something it needs never will be.
    """
    last = evidence.last
    if evidence.superseded:
        return Status.SUPERSEDED
    if result := evidence.result:
        return Status.DONE if result.outcome == Outcome.DONE and result.proven else Status.WAIVED
    if evidence.dropped_by:
        return Status.CANCELLED if evidence.dropped_by in CANCELLING else Status.SKIPPED
    if last == Outcome.RUNNING:
        return Status.RUNNING
    if abandoned:
        return Status.SKIPPED
    if last in NEEDS_PERSON:
        return Status.STUCK
    if last == Outcome.IN_REVIEW or evidence.children:
        return Status.WAITING
    if evidence.confirm:
        return Status.READY if evidence.confirmed and not held else Status.WAITING
    if evidence.used >= evidence.allowed or interruptions(evidence.attempts) >= INTERRUPTIONS:
        return Status.STUCK
    return Status.WAITING if held else Status.READY
