"""Says what is normal among *peers*: the outputs of one step that should be alike.

These statistics hardly move if up to a fifth of the outputs are faulty.
"""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import TypeVar

from coordination.screening.kinds import Flag
from coordination.screening.measures import Measures

T = TypeVar("T")
Peers = Mapping[int, Measures]
Found = Iterator[tuple[int, Flag]]

PILOT = 10  # Up to this many outputs cannot make a fault normal by sharing it.
SAMPLE = 1000


def quantile(ordered: Sequence[float], share: float) -> float:
    return ordered[round(share * (len(ordered) - 1))]


def centre_and_spread(values: Sequence[float]) -> tuple[float, float]:
    """Returns the middle of the densest half of the values, and the standard deviation that it implies."""
    ordered = sorted(values)
    half = len(ordered) // 2
    start = min(range(len(ordered) - half), key=lambda at: ordered[at + half] - ordered[at])
    return median(ordered[start : start + half + 1]), (ordered[start + half] - ordered[start]) / 1.35


def is_rare(count: int, among: int, share: float) -> bool:
    """Returns whether `count` is at most about `share` of `among`. One among three or more is always rare."""
    return count <= allowed(share, among) * among or (count == 1 and among >= 3)


def is_slip(count: int, among: int) -> bool:
    """Returns whether so few leave a field out, or add one, that it cannot be called optional."""
    return count <= max(1 + (among >= 3 * PILOT), among * 0.04) and among >= 3


def allowed(share: float, among: int) -> float:
    """Returns the share that still counts as rare. It is larger in a small group, which chance can skew."""
    return min(0.45, share + 0.6 / among**0.5) if 0.25 <= share < 0.45 and among > PILOT else share


def sample(values: Sequence[T], most: int = SAMPLE) -> Sequence[T]:
    """Returns the first values. `screen` has shuffled them."""
    return values[:most]


def others(count: int, among: int) -> str:
    """Returns the subject of a sentence, such as "118 of the 123 others"."""
    if among == 1:
        return "the other one"
    return f"all {among:,} others" if count >= among else f"{count:,} of the {among:,} others"
