"""Finds the header among rows of cells."""

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import TOP, Grid, Line, after_gap, key_line
from coordination.plans.spec import TableOptions
from coordination.rules.areas import Area


def find_header(grid: Grid, options: TableOptions) -> list[Line]:
    """Returns the header's lines: one, unless the plan names more or its cells are merged down over more."""
    if not grid.lines:
        raise BadLine("The table is empty" + (f" within {options.cells}." if options.cells else "."))
    if numbers := options.header_rows:
        named = [line for line in grid.lines if line.number in numbers]
        if empty := set(numbers) - {line.number for line in named}:
            raise BadLine("header_row names this row, but it is empty.", min(empty))
        return named
    first = _first(grid.lines, options)
    names = first.filled
    bottoms = [area.bottom for area in grid.merged if area.top == first.number and area.left in names]
    last = max(bottoms, default=first.number)
    return [line for line in grid.lines[:TOP] if first.number <= line.number <= last]


def join_header(lines: list[Line], merged: list[Area]) -> Line:
    """Returns a header's lines as one: "Q1" over "units" and "price" gives "Q1 units" and "Q1 price"."""
    if len(lines) == 1:
        return lines[0]
    width = max(len(line.cells) for line in lines)
    names = [""] * width
    for line in reversed(lines):
        cells = [cell.strip() for cell in line.cells] + [""] * (width - len(line.cells))
        spans = [area for area in merged if area.top == line.number and area.left < area.right]
        for column in range(1, width):
            if spans:
                shared = any(area.left < column <= area.right for area in spans)
            else:  # as in a CSV file, where a group's name stands over its first column only
                shared = bool(names[column] and names[column - 1])
            if shared and names[column] and not cells[column]:
                cells[column] = cells[column - 1]
        names = [f"{group} {name}".strip() for group, name in zip(cells, names, strict=True)]
    return Line(lines[-1].number, names)


def _first(lines: list[Line], options: TableOptions) -> Line:
    top = lines[:TOP]
    guess = _guess(top)
    named = key_line(top, options.key)
    if named and (named.number <= guess.number or named.filled >= guess.filled):
        above = top[: top.index(named)]
        # A cell far down that happens to spell the key must not turn the rows above it into a title.
        if sum(len(line.filled) >= len(named.filled) for line in above) < 2 or after_gap(top, len(above)):
            return named
    position = top.index(guess)
    if position and len(guess.filled) < 3 and not any(after_gap(top, n + 1) for n in range(position)):
        cause = f"Row {top[0].number} could be a title or the header. Set header_row to {top[0].number}"
        raise BadLine(f"{cause} or {guess.number}, and check the delimiter.", top[0].number)
    return guess


def _guess(top: list[Line]) -> Line:
    """Returns the first row with several cells, unless an empty row sets it off in a narrower block."""
    widths = [len(line.filled) for line in top]
    if top[0].filled == {1} and top[0].number == 1 and max(widths) == 2 and not after_gap(top, 1):
        return top[0]  # one column beside an unnamed index
    if sum(width > 1 for width in widths) * 2 < len(top) and widths[-1] == 1:
        wide = [line for line in top if len(line.filled) > 1]
        if not wide or not after_gap(top, top.index(wide[0])):
            return top[0] if not wide or len(wide[0].filled) < 3 else wide[0]
    first = next(position for position, width in enumerate(widths) if width > 1)
    for position in range(first + 1, min(len(top) - 1, 20)):
        if after_gap(top, position) and max(widths[:position]) < widths[position] == max(widths):
            is_data = top[position].filled - top[first].filled == {0}  # under a header with a blank corner
            return top[first] if is_data else top[position]
    return top[first]
