"""Says which values of an output cannot be found in its input."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from coordination.screening import parts
from coordination.screening.fields import NUMERAL, leaves
from coordination.screening.words import folded

MOST_VALUES = 20  # of one list
LONGEST = 300
DATE = re.compile(r"(\d{4})-\d\d-(\d\d)(?:[T ][\d:.+Z-]+)?")
VALUE = re.compile(rf"{parts.URL.pattern}|@[\w-]++\.[\w.]++|\d(?:[-.,/ ]?\d)*+")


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


def unused(source: str, output: str) -> list[str]:
    """Returns the sorts of value that the input has and the output does not use, which a blank could take."""
    used = set(map(_bare, VALUE.findall(output)))
    return sorted({sort_of(value) for value in set(VALUE.findall(source)) if _bare(value) not in used})


def sort_of(value: str) -> str:
    """Returns "link", "email", how many digits a value's longest number has, or "" for mere words."""
    found = VALUE.findall(value)
    if any("://" in each or "@" in each for each in found):
        return "link" if "://" in value else "email"
    return str(min(9, max(sum(map(str.isdigit, each)) for each in found))) if found else ""


def _bare(value: str) -> str:
    return folded(value).rstrip("0")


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
