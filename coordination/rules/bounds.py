"""Bounds the number of bad outputs in a batch, however long its ranking is read and whenever one stops.

A claim made on k defects is an exact hypergeometric test, at a risk that depends on k alone. For each k, a
wrong claim at any length implies a wrong one at a single length that is known beforehand. So the chance of
ever being wrong is at most the sum of the risks over all k, which is 5%.
"""

import math
from bisect import bisect_left
from functools import lru_cache

ROUNDING = 1 + 1e-7  # so that a chance which equals its risk is judged alike on every machine


@lru_cache(maxsize=4096)
def most_bad(batch: int, read: int, defects: int) -> int:
    """Returns the most bad outputs that the batch can have, with 95% confidence.

    Most samples are clean, so four of the five percent go to those.
    """
    risk = 0.01 / (defects * (defects + 1)) if defects else 0.04

    def refuted(bad: int) -> bool:
        return _is_rare(batch, bad, read, defects, risk)

    return bisect_left(range(batch - (read - defects) + 1), True, lo=defects, key=refuted) - 1


def more_bad_than(bad: int, batch: int, read: int, defects: int) -> bool:
    """Returns whether the batch has more than `bad` bad outputs, with 95% confidence."""
    if not defects or bad >= batch:
        return False
    return _is_rare(batch, batch - bad, read, read - defects, 0.05 / (defects * (defects + 1)))


def _is_rare(batch: int, marked: int, read: int, hits: int, risk: float) -> bool:
    """Returns whether the chance of reading at most `hits` of the marked outputs is within the risk."""
    others = batch - marked
    if hits < read - others:
        return True
    if hits * batch >= read * marked:  # from the mean upwards, the chance is a half or more
        return False
    term = math.exp(_log_ways(marked, hits) + _log_ways(others, read - hits) - _log_ways(batch, read))
    chance = 0.0
    while term > chance * 1e-12:  # the terms only fall, down to 0 at the fewest hits that there can be
        chance += term
        term *= hits * (others - read + hits) / ((marked - hits + 1) * (read - hits + 1))
        hits -= 1
    return chance <= risk * ROUNDING


def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
