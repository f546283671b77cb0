"""Counts a column's values for the small chart over it. Each bar names the filter that keeps its rows."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

from dashboard.pages.results.values import Value, spelled, worded

BINS = 12  # at most, about
SHOWN = 3  # value counts in sight
LISTED = 40  # and a click away, half of them the rarest


@dataclass(frozen=True)
class Bar:
    label: str
    count: int
    filters: dict[str, str | None]


@dataclass(frozen=True)
class Chart:
    bins: Sequence[Bar] = ()
    values: Sequence[Bar] = ()  # the most common first
    low: str = ""
    high: str = ""
    unlisted: int = 0
    all_different: bool = False

    @cached_property
    def most(self) -> int:
        return max(bar.count for bar in [*self.bins, *self.values])

    @property
    def tallest(self) -> int:
        return max(bar.count for bar in self.bins)

    @property
    def first(self) -> Sequence[Bar]:
        return self.values[: 1 if self.bins else SHOWN]

    @property
    def rest(self) -> Sequence[Bar]:
        return self.values[len(self.first) :]


def chart_of(key: str, counts: Counter[Value], word: Callable[[Value], str] = worded) -> Chart:
    """Returns a histogram of a column's numbers if they are many, and the counts of its other values."""
    numbers = sorted(value for value in counts.elements() if not isinstance(value, str))
    bins = _bins(key, numbers) if len(set(numbers)) > SHOWN else []
    common = [(value, count) for value, count in counts.most_common() if not bins or isinstance(value, str)]
    if len(common) > SHOWN and common[0][1] == 1 and not bins:
        return Chart(all_different=True)
    listed = common if len(common) <= LISTED else common[: LISTED // 2] + common[-LISTED // 2 :]
    values = [Bar(word(value), count, {f"is.{key}": spelled(value)}) for value, count in listed]
    low, high = (word(numbers[0]), word(numbers[-1])) if bins else ("", "")
    return Chart(bins, values, low, high, len(common) - len(listed))


def _bins(key: str, numbers: Sequence[float]) -> list[Bar]:
    """Parts sorted numbers at round figures."""
    low, high = Decimal(str(numbers[0])), Decimal(str(numbers[-1]))
    least = (high - low) / BINS
    if all(number % 1 == 0 for number in numbers):
        least = max(least, Decimal(1))
    width = next(
        each for digit in (1, 2, 5, 10) if (each := Decimal(digit).scaleb(least.adjusted())) >= least
    )
    steps = range(math.floor(low / width), math.floor(high / width) + 2)
    edges = [int(edge) if width >= 1 else float(edge) for edge in (step * width for step in steps)]
    return [
        Bar(
            f"From {worded(start)} to below {worded(end)}",
            bisect_left(numbers, end) - bisect_left(numbers, start),
            {f"from.{key}": spelled(start), f"below.{key}": spelled(end)},
        )
        for start, end in pairwise(edges)
    ]
