"""The order in which writers of overlapping cells take their turns."""

import math
from typing import NamedTuple, Self


class QueuePlace(NamedTuple):
    """A writer starts from the outputs of those at smaller places."""

    wave: int
    turn: float
    after_pilot: bool
    position: float  # in the plan

    @classmethod
    def of(cls, wave: int, turn: int | None, pilot: bool, position: int) -> Self:
        """Writers that have started keep their turn, and a pilot goes before the orders that wait for it."""
        return cls(wave, turn or math.inf, not pilot, position)

    @classmethod
    def first_in(cls, wave: int) -> Self:
        """Returns a place ahead of every writer of the wave."""
        return cls(wave, 0, False, 0)

    @classmethod
    def last_in(cls, wave: int) -> Self:
        """Returns the place of a writer that joins its wave's queue anew."""
        return cls(wave, math.inf, True, math.inf)
