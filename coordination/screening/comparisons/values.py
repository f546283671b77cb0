"""Flags a column's numbers that are far out of range, and its texts that are spelt in a rare way."""

import math
import re
from collections import Counter
from itertools import pairwise

from coordination.rules.text import quote
from coordination.screening.comparisons.normal import PILOT, Found, Peers, is_rare, others, quantile
from coordination.screening.fields import Value, number
from coordination.screening.kinds import flag
from coordination.screening.words import folded

Column = dict[int, Value]
MOST_LABELS = 300


def shown(value: float) -> str:
    """Groups the digits of a large number, but not those of a year."""
    return f"{value:,.15g}" if abs(value) >= 10_000 else f"{value:.15g}"


def out_of_range(name: str, column: Column) -> Found:
    numbers = {key: found for key, value in column.items() if (found := number(value)) is not None}
    if len(numbers) < max(3, 0.7 * len(column)):
        return
    low, high = _bounds(sorted(numbers.values()))
    normal = [value for value in numbers.values() if low <= value <= high]
    if not normal or not is_rare(len(numbers) - len(normal), len(numbers), 0.25):
        return
    least, most = min(normal), max(normal)
    usual = f"the others are {shown(least)}" + f" to {shown(most)}" * (most > least)
    for key, value in numbers.items():
        if not low <= value <= high:
            times = max(abs(value), 1e-9) / max(abs(most if value > most else least), 1e-9)
            why = f"Its {quote(name)} is {shown(value)}; {usual}."
            yield key, flag("field-range", why, abs(math.log10(times)) / 4)


def spellings(name: str, texts: dict[int, str], peers: Peers) -> Found:
    """Flags a label that differs from a far more common one in case, accents, one letter or its ending."""
    counts = Counter(text for text in texts.values() if len(text) <= 60)
    common = [text for text, count in counts.most_common(MOST_LABELS) if count >= max(2, len(texts) / 200)]
    if sum(counts[text] for text in common) < len(texts) / 2:
        return
    same = {folded(text) or text: text for text in reversed(common)}
    near = {form: text for letters, text in reversed(same.items()) for form in _slips(letters)}
    meant = {}
    for text, count in counts.items():
        letters = folded(text) or text
        if (
            (usual := same.get(letters, text)) != text
            and counts[usual] >= 2 * count
            and _signs(text) == _signs(usual)
        ):
            meant[text] = usual, True
        elif alike := [near[form] for form in _slips(letters) if form in near] + _stems(letters, text, same):
            usual = max(alike, key=counts.__getitem__)
            if counts[usual] >= 5 * count:
                meant[text] = usual, usual.startswith(text)  # an input that has one has the other
    for key, text in texts.items():
        usual, certain = meant.get(text, ("", False))
        if usual and (certain or name in peers[key].absent):  # Ireland is not Iceland, if the input says so
            subject = others(counts[usual], len(texts) - 1)
            why = f"Its {quote(name)} is {quote(text)}; {subject} have {quote(usual)}."
            yield key, flag("field-spelling", why, 1 - counts[text] / counts[usual])


def _bounds(ordered: list[float]) -> tuple[float, float]:
    """Returns the least and the greatest normal value. Amounts are compared by their ratios."""
    first, third = quantile(ordered, 0.25), quantile(ordered, 0.7)
    if 1500 < first < third < first + 40 < 2200 and len(ordered) > PILOT:  # years
        reach = 100 + 15 * (third - first)
        return first - reach, third + reach
    if len(logs := sorted(math.log(abs(value)) for value in ordered if value)) < 3:
        return -math.inf, math.inf
    high = math.exp(_ceiling(logs)) * 1.000001
    if ordered[0] < 0 and _has_signs(ordered):
        return -high, high
    if (zeros := ordered.count(0)) and (logs[0] <= 0 or not is_rare(zeros, len(ordered), 0.05)):
        return 0, high
    return math.exp(-_ceiling([-value for value in reversed(logs)], 2)) * 0.999999, high


def _has_signs(ordered: list[float]) -> bool:
    """Returns whether negative values are normal: many, on a short scale, or a tail just below zero."""
    negative = [value for value in ordered if value < 0]
    return (
        len(negative) > 0.08 * len(ordered)
        or len(set(ordered)) <= 7
        or -quantile(negative, 0.5) < quantile(ordered, 0.25) / 2
    )


def _ceiling(logs: list[float], caution: float = 1) -> float:
    """Returns the last of these sorted logarithms before a wide gap, or before a fence far above the bulk."""
    width = quantile(logs, 0.7) - quantile(logs, 0.2)
    gap = caution * max(math.log(20 if len(logs) <= PILOT else 5), width * (0.8 + 10 / len(logs)))
    fence = quantile(logs, 0.7) + caution * max(math.log(30), 3.5 * width)
    for below, above in pairwise(logs[len(logs) // 2 :]):
        if above - below > gap or above > fence:
            return below
    return logs[-1]


def _slips(letters: str) -> set[str]:
    """Returns a word with each letter left out in turn. Two words that share a form differ by one slip."""
    if not 5 <= len(letters) <= 30 or not letters.isalpha():
        return set()
    return {letters, *(letters[:at] + letters[at + 1 :] for at in range(len(letters)))}


def _stems(letters: str, text: str, same: dict[str, str]) -> list[str]:
    """Returns the common label that a single word only lengthens, as Euro does EUR."""
    if not text.isalpha():
        return []
    return [same[letters[:-cut]] for cut in (1, 2) if len(letters) - cut >= 3 and letters[:-cut] in same]


def _signs(text: str) -> list[str]:
    """Returns what tells C from C++, A- from A, and 1.5 from 15."""
    return re.findall(r"[+#<>]|\d+|^-|-$", text)
