"""Says what one reader's verdicts show about the outputs of a batch that were not sent back."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property

from coordination.rules import bounds

FEW = 10  # so few readings are always worth more than a redo of the batch


class OutputState(Enum):
    """What is known of one output."""

    UNREAD = auto()
    FINE = auto()
    DEFECT = auto()  # and it is still among the rest
    SENT_BACK = auto()  # for a defect
    SINGLED_OUT = auto()  # sent back without a defect on record, perhaps for one that somebody saw


GONE = (OutputState.SENT_BACK, OutputState.SINGLED_OUT)
BAD = (OutputState.DEFECT, *GONE)


@dataclass(frozen=True)
class Inference:
    """The bound that follows from one reader's verdicts, and how it compares with the tolerance."""

    rest: int  # the batch's outputs that were not sent back
    ranked: Sequence[OutputState]  # the top of the ranking, in order
    others: Sequence[OutputState] = ()  # outputs further down, which somebody chose
    tolerance: float | None = None

    @cached_property
    def counted(self) -> int:
        """How far the ranking was read without a gap. The bound rests on these alone."""
        return (
            self.ranked.index(OutputState.UNREAD) if OutputState.UNREAD in self.ranked else len(self.ranked)
        )

    @cached_property
    def defects(self) -> int:
        """The bad outputs among those counted."""
        return _count(self.ranked[: self.counted], *BAD)

    @cached_property
    def bound(self) -> int:
        """The most bad outputs that the rest can have, with 95% confidence."""
        unread = self.rest - self._known(OutputState.FINE, OutputState.DEFECT)
        return min(self._bound_after(self.counted, self.defects), unread + self._known(OutputState.DEFECT))

    @property
    def complete(self) -> bool:
        """Whether all of the rest was read, in whatever order."""
        return self._known(OutputState.FINE, OutputState.DEFECT) == self.rest

    @property
    def allowed(self) -> int:
        """The most bad outputs that the tolerance allows among the rest."""
        return self._share_of(self.rest)

    @property
    def shown(self) -> bool:
        return self.tolerance is not None and self.bound <= self.allowed

    @cached_property
    def ruled_out(self) -> bool:
        """Whether the batch, as it was made, had more bad outputs than the tolerance allows."""
        if self.tolerance is None or self.shown:
            return False
        if self._known(OutputState.DEFECT) > self.allowed:
            return True
        return self.more_bad_than(self._share_of(self._batch)) and self.to_read > FEW

    def more_bad_than(self, most: int) -> bool:
        """Returns whether the batch had more bad outputs than this, with 95% confidence.

        Those that were sent back without being counted as defects are left aside.
        """
        counted = self.ranked[: self.counted]
        found = _count(counted, OutputState.DEFECT, OutputState.SENT_BACK)
        aside = self._known(*GONE) - _count(counted, OutputState.SENT_BACK)
        return bounds.more_bad_than(most + aside, self._batch, self.counted, found)

    @cached_property
    def needed(self) -> int:
        """How far down the ranking shows the tolerance, if all that is unread there is fine."""
        if self.tolerance is None or self.shown:
            return self.counted
        length, defects = self.counted, -1
        while defects != (defects := _count(self.ranked[:length], *BAD)):
            length = self._length_that_shows(defects, length)
        return length

    @property
    def to_read(self) -> int:
        """How many more must be read to show the tolerance, if they are fine."""
        return self.ranked[: self.needed].count(OutputState.UNREAD) + self.to_draw

    @property
    def to_draw(self) -> int:
        """How many of those are not drawn yet."""
        return max(self.needed - len(self.ranked), 0)

    def _length_that_shows(self, defects: int, least: int) -> int:
        allowed = self.allowed
        return bisect_left(
            range(self._batch), True, lo=least, key=lambda read: self._bound_after(read, defects) <= allowed
        )

    def _bound_after(self, read: int, defects: int) -> int:
        """Bounds the whole batch, and takes off the bad outputs that are gone.

        Many of those may have been found by looking for them. That never makes the rest seem better than a
        sample without any defect would.
        """
        whole = bounds.most_bad(self._batch, read, defects) - self._known(*GONE)
        clean = bounds.most_bad(self.rest, min(read - defects, self.rest), 0)
        return max(whole, clean, self._known(OutputState.DEFECT))

    def _share_of(self, count: int) -> int:
        return math.floor(Fraction(str(self.tolerance or 0)) * count)

    @property
    def _batch(self) -> int:
        return self.rest + self._known(*GONE)

    def _known(self, *states: OutputState) -> int:
        return sum(self._totals[state] for state in states)

    @cached_property
    def _totals(self) -> dict[OutputState, int]:
        return {state: self.ranked.count(state) + self.others.count(state) for state in OutputState}


def _count(states: Sequence[OutputState], *wanted: OutputState) -> int:
    return sum(map(states.count, wanted))
