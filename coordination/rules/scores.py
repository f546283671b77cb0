"""Working against a score."""

import math
from collections.abc import Sequence

PATIENCE = 5  # evaluations without a new best, after which a lane is told to change its approach
CONSOLIDATE = 10  # evaluations, across all lanes


def parse(printed: str) -> float | None:
    """The score is the last line printed."""
    try:
        score = float(printed.strip().splitlines()[-1])
    except (ValueError, IndexError):
        return None
    return score if math.isfinite(score) else None


def beats(score: float, other: float, goal: str) -> bool:
    return score > other if goal == "max" else score < other


def best_index(scores: Sequence[float], goal: str) -> int:
    """Of equal scores the first wins, so the original stays unless it is really beaten."""
    return scores.index(max(scores) if goal == "max" else min(scores))


def since_best(scores: Sequence[float], goal: str) -> int:
    """Measured against the best ever, so creeping back up from a fall is not progress."""
    return len(scores) - 1 - best_index(scores, goal)


def stagnant(scores: Sequence[float], goal: str) -> bool:
    """`scores` starts with the original's."""
    since = since_best(scores, goal)
    return since > 0 and since % PATIENCE == 0
