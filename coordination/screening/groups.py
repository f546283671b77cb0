"""Splits a step's outputs into groups that should be alike, such as one for each target language.

It tries each variable, and splits by those that make the outputs within a group differ less.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from itertools import islice, pairwise
from statistics import fmean

from coordination.screening.comparisons.languages import main_script
from coordination.screening.comparisons.normal import Peers
from coordination.screening.fields import number
from coordination.screening.measures import Measures

SMALLEST = 4  # A smaller group cannot say what is normal for it.
PAIRS = 300
GAIN = 0.25  # A variable groups outputs if it takes this share off one of their differences.


def split(peers: Peers) -> list[Peers]:
    """Returns the groups of a step, which may be the whole step alone."""
    groups = [peers]
    names = Counter(name for m in islice(peers.values(), PAIRS) for name in m.labels)
    candidates = sorted(name for name in names if _is_repeated(peers, name))
    for _ in range(2):
        before = _differences(groups) if candidates else []
        gains = {name: _gain(before, _divide(groups, name)) for name in candidates}
        if not gains or gains[best := max(gains, key=gains.__getitem__)] < GAIN:
            break
        groups = _divide(groups, best)
        candidates.remove(best)
    return groups


def own_languages(peers: Peers, flagged: Collection[int]) -> set[int]:
    """Returns the outputs whose odd language a variable explains, since all with their value have one."""
    odd = [peers[key] for key in flagged]
    excused: set[tuple[str, str]] = set()
    one_source = bool(odd) and len({m.source_digest for m in peers.values()}) == 1
    for name in {name for m in odd for name in m.labels}:
        everyone = Counter(m.labels.get(name) for m in peers.values())
        few = one_source or len(everyone) <= max(10, len(peers) / 20)
        for value, count in Counter(m.labels.get(name, "") for m in odd).items():
            if count == everyone[value] and (few or count > 1) and not value.isdigit():
                excused.add((name, value))
    return {key for key in flagged if not excused.isdisjoint(peers[key].labels.items())}


def _is_repeated(peers: Peers, name: str) -> bool:
    counts = Counter(m.labels.get(name) for m in peers.values())
    return len(counts) > 1 and sum(n for n in counts.values() if n >= SMALLEST) >= 0.6 * len(peers)


def _divide(groups: list[Peers], name: str) -> list[Peers]:
    divided: dict[tuple[int, str | None], dict[int, Measures]] = defaultdict(dict)
    for index, group in enumerate(groups):
        for key, m in group.items():
            divided[index, m.labels.get(name)][key] = m
    return list(divided.values())


def _gain(before: list[float], groups: list[Peers]) -> float:
    """Scores a division. Small groups teach less, and a small step may look divided by chance."""
    total = sum(map(len, groups))
    if sum(len(group) for group in groups if len(group) >= SMALLEST) < 0.6 * total:
        return 0
    gains = [(old - new) / (old + 0.03) for old, new in zip(before, _differences(groups), strict=True)]
    return max(gains) * (1 - min(0.6, 2 * len(groups) / total))


def _differences(groups: list[Peers]) -> list[float]:
    """Returns how much two outputs of one group differ on average, in each respect."""
    total = sum(map(len, groups))
    pairs = [
        pair
        for group in groups[:PAIRS]
        for pair in islice(pairwise(group.values()), math.ceil(PAIRS * len(group) / total))
    ]
    return [fmean(differ(a, b) for a, b in pairs) for differ in RESPECTS]


def _language(a: Measures, b: Measures) -> float:
    """Scores from 0 to 1 how few words two outputs share.

    Words from their inputs are left out, or the names in a page would make all its translations alike.
    """
    ours, theirs = (set(m.words.split()).difference(m.source_words.split()) for m in (a, b))
    return 1 / (1 + len(ours & theirs))


def _script(a: Measures, b: Measures) -> float:
    return len({main_script(a), main_script(b)} - {""}) > 1


def _ratio(a: Measures, b: Measures) -> float:
    if a.source_digest == b.source_digest:
        return 0.3  # one page's outputs are alike in a way that says nothing of the others
    return min(1, abs(math.log((a.size + 20) * (b.source_size + 20) / (b.size + 20) / (a.source_size + 20))))


def _copied(a: Measures, b: Measures) -> float:
    return 0.3 if a.source_digest == b.source_digest else abs(a.copied - b.copied)


def _shape(a: Measures, b: Measures) -> float:
    ours, theirs = ({name for name, value in m.fields.items() if value not in (None, "")} for m in (a, b))
    return a.form != b.form or ours != theirs


def _amounts(a: Measures, b: Measures) -> float:
    pairs = ((number(value), number(b.fields.get(name))) for name, value in a.fields.items())
    return max((min(3, abs(math.log10(abs(x)) - math.log10(abs(y)))) for x, y in pairs if x and y), default=0)


RESPECTS: list[Callable[[Measures, Measures], float]] = [
    _language,
    _script,
    _ratio,
    _copied,
    _shape,
    _amounts,
]
