"""Finds the header among rows of cells."""

from dataclasses import dataclass
from typing import NamedTuple

from coordination.plans.errors import BadLine
from coordination.plans.spec import TableOptions
from coordination.plans.spec.values import fold

TOP = 100  # the header is looked for in this many rows with content
CELLS = 20_000_000
TOO_MANY_CELLS = f"A table has at most {CELLS:,} cells."


class Line(NamedTuple):
    number: int  # in the file or the sheet, from 1
    cells: list[str]

    @property
    def filled(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if cell.strip()}


@dataclass(frozen=True)
class Grid:
    lines: list[Line]  # those with content
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None


def has_content(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def key_line(lines: list[Line], key: str | None) -> Line | None:
    """Returns the widest of the top lines that name the key column: a title may be that same word."""
    named = [line for line in lines[:TOP] if key and fold(key) in map(fold, line.cells)]
    return max(named, key=lambda line: len(line.filled), default=None)


def find_header(lines: list[Line], options: TableOptions) -> Line:
    if not lines:
        raise BadLine("The table is empty.")
    if options.header_row:
        for line in lines:
            if line.number == options.header_row:
                return line
        raise BadLine("header_row names this row, but it is empty.", options.header_row)
    top = lines[:TOP]
    guess = _guess(top)
    named = key_line(top, options.key)
    if named and (named.number <= guess.number or named.filled >= guess.filled):
        above = top[: top.index(named)]
        # A cell far down that happens to spell the key must not turn the rows above it into a title.
        if sum(len(line.filled) >= len(named.filled) for line in above) < 2 or _after_gap(top, len(above)):
            return named
    position = top.index(guess)
    if position and len(guess.filled) < 3 and not any(_after_gap(top, n + 1) for n in range(position)):
        cause = f"Row {top[0].number} could be a title or the header. Set header_row to {top[0].number}"
        raise BadLine(f"{cause} or {guess.number}, and check the delimiter.", top[0].number)
    return guess


def _guess(top: list[Line]) -> Line:
    """Returns the first row with several cells, unless an empty row sets it off in a narrower block."""
    widths = [len(line.filled) for line in top]
    if top[0].filled == {1} and top[0].number == 1 and max(widths) == 2 and not _after_gap(top, 1):
        return top[0]  # one column beside an unnamed index
    if sum(width > 1 for width in widths) * 2 < len(top) and widths[-1] == 1:
        wide = [line for line in top if len(line.filled) > 1]
        if not wide or not _after_gap(top, top.index(wide[0])):
            return top[0] if not wide or len(wide[0].filled) < 3 else wide[0]
    first = next(position for position, width in enumerate(widths) if width > 1)
    for position in range(first + 1, min(len(top) - 1, 20)):
        if _after_gap(top, position) and max(widths[:position]) < widths[position] == max(widths):
            is_data = top[position].filled - top[first].filled == {0}  # under a header with a blank corner
            return top[first] if is_data else top[position]
    return top[first]


def _after_gap(lines: list[Line], position: int) -> bool:
    """Returns whether an empty row comes just before the line at this position."""
    if not position:
        return False
    before = lines[position - 1]
    return lines[position].number > before.number + 1 + sum(cell.count("\n") for cell in before.cells)
