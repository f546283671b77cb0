"""Rectangles of a sheet's cells, written as spreadsheets write them: A3:D50."""

import re
from functools import reduce
from typing import NamedTuple, Self

END = 10**9  # of a side that is left open
NOTATION = re.compile(r"([A-Z]{1,3})?([1-9][0-9]{0,8})?:([A-Z]{1,3})?([1-9][0-9]{0,8})?")


class Area(NamedTuple):
    """Rows count from 1, as a sheet shows them, and columns from 0. Both ends are included."""

    top: int = 1
    left: int = 0
    bottom: int = END
    right: int = END

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads A3:D50, A:D, 3:50 or A3:D. Raises ValueError."""
        if found := NOTATION.fullmatch(text.upper().replace("$", "").strip()):
            left, top, right, bottom = found.groups()
            last = _index(right) if right else END
            area = cls(int(top or 1), _index(left or "A"), int(bottom or END), last)
            if area.top <= area.bottom and area.left <= area.right:
                return area
        raise ValueError("Give the first and last cell, such as A3:D50, or rows (3:50) or columns (A:D).")

    @property
    def below(self) -> "Area":
        """The same columns, from the next row down."""
        return Area(self.bottom + 1, self.left, END, self.right)


def letters(column: int) -> str:
    """Returns a column's name in a sheet: A for 0, AA for 26."""
    before, last = divmod(column, 26)
    return (letters(before - 1) if before else "") + chr(ord("A") + last)


def _index(name: str) -> int:
    return reduce(lambda total, letter: total * 26 + ord(letter) - ord("A") + 1, name, 0) - 1
