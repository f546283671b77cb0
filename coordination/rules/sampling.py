"""Which outputs of a batch are read, and what the reading shows. Anyone can recompute both."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from fractions import Fraction

from coordination.rules.files import digest


def batch_seed(seed: str, nth: int) -> str:
    """For a wave's nth batch. With one seed, a redone batch would be judged on the same orders again."""
    return seed if nth == 1 else f"{seed}-{nth}"


def ranking(seed: str, keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=lambda key: digest(f"{seed}:{key}".encode()))


def size(batch: int, one_in: int, least: int, most: int) -> int:
    return min(max(math.ceil(batch / one_in), least), most, batch)


def draw(seed: str, steps: Mapping[str, str], count: int) -> list[str]:
    """The first `count` of the ranking, and the first of any step that would go unread, in rank order.

    `steps` gives each order's step, or "" where that step has no `each`.
    """
    chosen, read = [], {""}
    for rank, key in enumerate(ranking(seed, steps)):
        if rank < count or steps[key] not in read:
            chosen.append(key)
            read.add(steps[key])
    return chosen


def is_bad(defects: int, read: int) -> bool:
    return defects >= 2 and defects * 10 >= read


def bound(batch: int, read: int, defects: int) -> int:
    """The most bad outputs that the batch can hold, with 95% confidence: exact, one-sided, hypergeometric."""

    def ruled_out(bad: int) -> bool:
        ways = sum(math.comb(bad, hit) * math.comb(batch - bad, read - hit) for hit in range(defects + 1))
        return Fraction(ways, math.comb(batch, read)) <= Fraction(5, 100)

    return bisect_left(range(batch + 1), True, lo=defects, key=ruled_out) - 1
