"""Says which values of an output cannot be found in its input."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from coordination.screening import parts
from coordination.screening.fields import leaves
from coordination.screening.words import folded

MOST_VALUES = 20  # of one list
LONGEST = 300
DATE = re.compile(r"(\d{4})-\d\d-(\d\d)(?:[T ][\d:.+Z-]+)?")
NUMERAL = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?", re.A)


def absent(values: Mapping[str, Any], given: str) -> dict[str, str]:
    """Returns each field's first value that is not in the input, whatever its case, spacing or separators."""
    known = _Input(given)
    missing = {}
    for name, value in values.items():
        for leaf in islice(leaves(value), MOST_VALUES):
            if not known.has(leaf):
                missing[name] = str(leaf)
                break
    return missing


class _Input:
    def __init__(self, text: str) -> None:
        self.text = text

    def has(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return abs(value) in self.numbers
        if NUMERAL.fullmatch(value):
            return abs(float(value)) in self.numbers or (value in self.text and len(value) > 5)
        if date := DATE.fullmatch(value):  # the month may be a word
            year, day = int(date[1]), int(date[2])
            return day in self.numbers and not self.numbers.isdisjoint([year, year % 100])
        return value[:LONGEST] in self.text or folded(value[:LONGEST]) in self.letters

    @cached_property
    def letters(self) -> str:
        return folded(self.text)

    @cached_property
    def numbers(self) -> set[float]:
        """Every way to read the input's numbers: 1.250 is 1250 in one country, and 1.25 in another."""
        found: set[float] = set()
        for number in set(parts.NUMBER.findall(self.text)):
            *whole, last = groups = parts.digit_groups(number)
            with suppress(ValueError):  # thousands of digits
                found.update(map(int, groups))
                found.add(float(f"{''.join(whole)}.{last}") if whole else int(last))
                if len(last) == 3:
                    found.add(int("".join(groups)))
                if len(groups) > 2:  # cells of a table, such as 3,12.50,7
                    found.update(float(f"{a}.{b}") for a, b in pairwise(groups))
        return found
