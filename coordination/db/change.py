"""Keeps track of the change that this thread is making. `locking.py` begins and ends it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from coordination.models import Event
from coordination.rules.files import Read


@dataclass(frozen=True)
class PendingFile:
    read: Read
    replaces: str | None = None  # the digest of the version before it


@dataclass
class Change:
    jobs: set[int] | None  # those whose locks it holds; None for all
    events: list[Event] = field(default_factory=list)
    files: dict[str, PendingFile] = field(default_factory=dict)  # by digest

    def lacks(self, job_ids: Iterable[int]) -> set[int]:
        """Returns those of the jobs whose locks it does not hold."""
        return set() if self.jobs is None else set(job_ids) - self.jobs

    def require(self, job_ids: Iterable[int]) -> None:
        if lacking := self.lacks(job_ids):
            raise RuntimeError(f"This change does not hold the lock of job {min(lacking)}.")


_current: ContextVar[Change | None] = ContextVar("change", default=None)


def under_way() -> bool:
    return _current.get() is not None


def current() -> Change:
    if (change := _current.get()) is None:
        raise RuntimeError("This belongs to a change: call it inside `locked()`.")
    return change


@contextmanager
def begun(jobs: set[int] | None) -> Iterator[Change]:
    """Makes a new change the current one, for as long as the block runs."""
    token = _current.set(change := Change(jobs))
    try:
        yield change
    finally:
        _current.reset(token)
