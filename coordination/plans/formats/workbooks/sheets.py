"""A sheet, as each format's reader fills it in."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS, Grid, Line, has_content
from coordination.rules.areas import Area, letters

LAST_ROW, COLUMNS = 1_048_576, 16_384
SAVE = "Open it in a spreadsheet program, and save it as xlsx or CSV."
PASSWORD = "The workbook has a password. Save a copy without one."


@dataclass
class Sheet:
    """Rows count from 1 and columns from 0, as in an `Area`."""

    name: str
    visible: bool = True
    merged: list[Area] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    uncomputed: list[tuple[int, int]] = field(default_factory=list)  # formulas without a stored result
    _rows: dict[int, list[str]] = field(default_factory=dict)
    _size: int = 0

    def put(self, row: int, column: int, text: str) -> None:
        if not text:
            return
        cells = self._rows.setdefault(row, [])
        added = max(column + 1 - len(cells), 0)
        self._size += added
        if self._size > CELLS or row > LAST_ROW:
            raise BadLine(TOO_MANY_CELLS, row)
        cells += [""] * added
        cells[column] = text

    def hide_columns(self, first: int, last: int) -> None:
        self.hidden_columns.update(range(first, min(last + 1, COLUMNS)))

    def merge(self, row: int, column: int, height: int, width: int) -> None:
        if height > 1 or width > 1:
            self.merged.append(Area(row, column, row + height - 1, column + width - 1))

    def grid(self) -> Grid:
        """Returns the lines with content, without the texts that a merged cell covers."""
        numbers = sorted(self._rows)
        for area in self.merged:
            for number in numbers[bisect_left(numbers, area.top) : bisect_right(numbers, area.bottom)]:
                cells = self._rows[number]
                covered = slice(area.left + (number == area.top), area.right + 1)
                cells[covered] = [""] * len(cells[covered])
        return Grid(
            [Line(number, self._rows[number]) for number in numbers if has_content(self._rows[number])],
            sheet=self.name,
            merged=self.merged,
            hidden_rows=self.hidden_rows,
            hidden_columns=self.hidden_columns,
        )

    def check_formulas(self, area: Area) -> None:
        """Refuses a formula with no stored result, which would read as a blank. Programs write those."""
        for row, column in self.uncomputed:
            if area.top <= row <= area.bottom and area.left <= column <= area.right:
                cause = f"The formula in {letters(column)}{row} has no stored result."
                raise BadLine(f"{cause} Open the workbook in a spreadsheet program and save it.", row)


Wanted = Callable[[Sheet], bool]
