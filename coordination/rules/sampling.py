"""Chooses which outputs of a batch are read. Anyone can recompute that."""

import math
from collections.abc import Iterable, Mapping

from coordination.rules.files import digest


def batch_seed(seed: str, nth: int) -> str:
    """Returns the seed for a wave's nth batch.

    With one seed for all, a redone batch would be judged on the same orders again.
    """
    return seed if nth == 1 else f"{seed}-{nth}"


def ranking(seed: str, keys: Iterable[str]) -> list[str]:
    """Sorts orders' ids by the SHA-256 of SEED:ORDER_ID."""
    return sorted(keys, key=lambda key: digest(f"{seed}:{key}".encode()))


def size(batch: int, one_in: int, least: int, most: int) -> int:
    """Returns how many outputs to read from a batch of this size."""
    return min(max(math.ceil(batch / one_in), least), most, batch)


def draw(seed: str, steps: Mapping[str, str], count: int) -> list[str]:
    """Returns the first `count` of the ranking, and the first of any step that would go unread, by rank.

    `steps` gives each order's step, or "" where that step has no `each`.
    """
    chosen, read = [], {""}
    for rank, key in enumerate(ranking(seed, steps)):
        if rank < count or steps[key] not in read:
            chosen.append(key)
            read.add(steps[key])
    return chosen


def is_bad(defects: int, read: int) -> bool:
    """Returns whether at least two of the outputs read, and at least one in ten, have a defect."""
    return defects >= 2 and defects * 10 >= read
