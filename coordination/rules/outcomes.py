"""How an attempt can end."""

from dataclasses import dataclass
from enum import StrEnum

CANNOT_START = "Its checks could not start"  # the cause, where the order has no agent to pause
SETUP_FAILED = "The set-up failed"  # a cause, and the start of its reason
THROTTLED = "The provider answered 429"
STRAYED = "Wrote outside its cell"
UNSTORABLE = "Wrote something that an output cannot hold"
NOT_IN_OUTPUT = (STRAYED, UNSTORABLE)  # the causes that a stored draft does not show


class Outcome(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"  # the work failed: a check, a stray write, a non-zero exit, a timeout, an objection
    INTERRUPTED = "interrupted"  # exit 75
    LOST = "lost"  # its worker died or fell silent
    RELEASED = "released"  # its worker shut down cleanly
    OUTAGE = "outage"  # the provider answered 429 or 5xx
    BROKEN = "broken"  # a missing program, a refused key, a checker that cannot start
    ASKED = "asked"  # the agent put a question to a person
    CANCELLED = "cancelled"
    IN_REVIEW = "in-review"  # passed the checker, and waits for the step's reviewer
    UNREAD = "unread"  # the work got no verdict: its reviewer gave none, or its worker failed
    CONFLICT = "conflict"  # its files were changed under it
    OUTDATED = "outdated"  # the records that it read kept changing
    YIELDED = "yielded"  # to its children


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    reason: str = ""  # in full, for the next brief; for a broken set-up, it says how to fix it
    cause: str = ""  # a short phrase that is equal for orders that failed alike: the card groups by it
    retry_after: float | None = None  # seconds, where a provider stated them


@dataclass(frozen=True)
class Verdict:
    """What the checker says of one output."""

    passed: bool
    reason: str = ""
    cause: str = ""
    broken: bool = False  # a check could not start, which says nothing about the output


@dataclass
class Usage:
    """What an attempt has spent so far."""

    dollars: float | None = None  # None is unknown, which is never shown as zero
    input_tokens: int = 0
    output_tokens: int = 0
    partial: bool = False  # it spent more than this, and nobody knows how much

    def add(self, dollars: float | None = None, input_tokens: int = 0, output_tokens: int = 0) -> None:
        if dollars is not None:
            self.dollars = (self.dollars or 0) + dollars
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
