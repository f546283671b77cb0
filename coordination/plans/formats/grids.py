"""Rows of cells, which is what every format of table is read into."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from coordination.plans.errors import BadLine
from coordination.plans.spec.values import fold
from coordination.rules.areas import Area
from coordination.rules.text import quote, some

TOP = 100  # the header is looked for in this many rows with content
CELLS = 20_000_000
TOO_MANY_CELLS = f"A table has at most {CELLS:,} cells."


class NoSuchSheet(BadLine):
    def __init__(self, wanted: str, names: list[str]) -> None:
        super().__init__(f"There is no sheet {quote(wanted)}, only {some(map(repr, names), 8)}.")
        self.names = names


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
    merged: list[Area] = field(default_factory=list)  # only the first cell of each has the text
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def has_content(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def key_line(lines: list[Line], key: str | None) -> Line | None:
    """Returns the widest of the top lines that name the key column: a title may be that same word."""
    named = [line for line in lines[:TOP] if key and fold(key) in map(fold, line.cells)]
    return max(named, key=lambda line: len(line.filled), default=None)


def after_gap(lines: list[Line], position: int) -> bool:
    """Returns whether an empty row comes just before the line at this position."""
    if not position:
        return False
    before = lines[position - 1]
    return lines[position].number > before.number + 1 + sum(cell.count("\n") for cell in before.cells)


def crop(grid: Grid, area: Area) -> Grid:
    """Returns the grid with all cells outside the area emptied, so that the others keep their places."""
    if area == Area():
        return grid
    lines = [
        Line(number, [""] * area.left + inside)
        for number, cells in grid.lines
        if area.top <= number <= area.bottom and has_content(inside := cells[area.left : area.right + 1])
    ]
    return replace(grid, lines=lines)
