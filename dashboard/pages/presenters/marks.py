"""Counts and filters orders by mark. A mark is a status, with approved told apart from done."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Q

from coordination.rules.status import DROPPED, UNFINISHED, Status

APPROVED = "approved"

# In the order of a progress bar, and in the order in which they call for a look.
MARKS = (APPROVED, "done", "waived", "skipped", "cancelled", "stuck", "running", "ready", "waiting")
BY_URGENCY = ("stuck", "running", "ready", "waiting", "waived", "cancelled", "skipped", "done", APPROVED)


def mark(status: str, approved: bool) -> str:
    return APPROVED if approved and status == Status.DONE else status


def having(name: str) -> Q:
    if name in (APPROVED, Status.DONE):
        return Q(status=Status.DONE, approved=name == APPROVED)
    return Q(status=name)


@dataclass(frozen=True)
class Segment:
    mark: str
    count: int
    start: float  # per cent
    width: float


class Counts(Counter[str]):
    """Numbers of orders, by mark."""

    @property
    def passed(self) -> int:
        return self[APPROVED] + self[Status.DONE]

    @property
    def with_result(self) -> int:
        return self.passed + self[Status.WAIVED]

    @property
    def dropped(self) -> str:
        """The dropped orders in words, such as "3 skipped, 188 cancelled"."""
        return ", ".join(f"{self[status]:,} {status}" for status in DROPPED if self[status])

    @property
    def ended(self) -> int:
        return self.total() - sum(self[status] for status in UNFINISHED)

    @property
    def segments(self) -> list[Segment]:
        segments, start = [], 0.0
        for name in filter(self.__getitem__, MARKS):
            segments.append(Segment(name, self[name], start, width := 100 * self[name] / self.total()))
            start += width
        return segments

    def __missing__(self, name: str) -> int:
        if name not in MARKS:  # a template tries a key before an attribute
            raise KeyError(name)
        return 0
