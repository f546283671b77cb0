"""Reads and compares the scores of an `improve` step."""

import math
from collections.abc import Sequence

PATIENCE = 5  # evaluations without a new best, after which a lane is told to change its approach
CONSOLIDATE = 10  # evaluations, across all lanes


def parse(printed: str) -> float | None:
    """Returns the score on the last line printed, or None if that is not a finite number."""
    try:
        score = float(printed.strip().splitlines()[-1])
    except (ValueError, IndexError):
        return None
    return score if math.isfinite(score) else None


def beats(score: float, other: float, goal: str) -> bool:
    return score > other if goal == "max" else score < other


def best_index(scores: Sequence[float], goal: str) -> int:
    """Returns the index of the best score.

    Of equal scores the first wins, so the original stays unless it is really beaten.
    """
    return scores.index(max(scores) if goal == "max" else min(scores))


def since_best(scores: Sequence[float], goal: str) -> int:
    """Counts the scores after the best ever, so creeping back up from a fall is not progress."""
    return len(scores) - 1 - best_index(scores, goal)


def stagnant(scores: Sequence[float], goal: str) -> bool:
    """Returns whether another `PATIENCE` evaluations have just passed without a new best.

    `scores` starts with the original's.
    """
    since = since_best(scores, goal)
    return since > 0 and since % PATIENCE == 0
