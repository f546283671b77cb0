"""Reads tables as people save them. Every value is text, and what is ambiguous is refused."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from itertools import product
from pathlib import PurePosixPath

from coordination.plans.errors import BadLine, PlanError, Problem
from coordination.plans.formats.doubts import ends_above, guesses, hidden_parts, is_number
from coordination.plans.formats.files import read_grid
from coordination.plans.formats.grids import Grid, Line, crop
from coordination.plans.formats.headers import find_header, join_header
from coordination.plans.formats.json_rows import JsonText
from coordination.plans.spec import TableOptions
from coordination.plans.spec.values import fold
from coordination.rules.areas import Area
from coordination.rules.text import quote, some, suggest

INDEX_COLUMN = "column 1"  # pandas and R save their index under a blank name
AS_BEFORE = (
    "This job began with Wavecard 0.1.0, which {}. It goes on that way so that nothing is redone. "
    "A job under another name {}."
)


@dataclass(frozen=True, slots=True)
class Row:
    key: str
    line: int  # where it starts in the file, or its row in the sheet
    values: dict[str, str]  # by column


@dataclass(frozen=True)
class Table:
    header: list[str]  # as typed
    columns: list[str]  # the same, as a row's values name them: trimmed, and the key as the plan spells it
    rows: list[Row]
    header_row: int | None  # the last, if it has several. JSON has none
    encoding: str | None
    delimiter: str | None
    sheet: str | None
    warnings: list[str]


def read_table(
    name: str,
    data: bytes,
    options: TableOptions | None = None,
    *,
    allow_empty: bool = False,
    plain: bool = False,
) -> Table:
    """Reads a table. With `plain` it does so as 0.1.0 did, for a job which that version began."""
    options = options or TableOptions()
    try:
        return _table(
            name, read_grid(PurePosixPath(name).suffix.lower(), data, options), options, allow_empty, plain
        )
    except BadLine as error:
        raise PlanError(Problem(name, error.line, str(error))) from None


def _table(name: str, grid: Grid, options: TableOptions, allow_empty: bool, plain: bool) -> Table:
    if grid.lines and grid.lines[0].number == 0:
        top, below = grid.lines[:1], []
    else:
        below = crop(grid, options.area.below).lines
        grid = crop(grid, options.area)
        searched = replace(grid, merged=[]) if plain else grid
        top = find_header(searched, options) if grid.lines or not allow_empty else [Line(0, [])]
    header = join_header(top, grid.merged)
    body = [line for line in grid.lines if line.number > header.number]
    if not body and not allow_empty:
        raise BadLine("The table has no rows under its header.", header.number)
    columns = _columns(header, body, options.key) if body else {}
    warnings = [*grid.warnings, *guesses(grid, top, body, below, options)]
    if plain:
        warnings += _keep_plain(body, header, grid.merged)
    else:
        _fill_merged(body, columns, grid.merged)
    if options.hidden is None:
        warnings += hidden_parts(grid, body, columns)
    rows = _rows(grid, body, header, columns, options)
    if body and not rows and not allow_empty:
        raise BadLine("Every row is hidden. Clear the filter, or set hidden: keep.")
    columns = _shown(grid, columns, options)
    return Table(
        [header.cells[index] for index in columns],
        list(columns.values()),
        rows,
        header.number or None,
        grid.encoding,
        grid.delimiter,
        grid.sheet,
        [f"{name}: {warning}" for warning in warnings],
    )


def _columns(header: Line, body: list[Line], key: str | None) -> dict[int, str]:
    """Returns the columns' names by index. Refuses a repeated name, and a key that is not among them."""
    columns = {index: header.cells[index].strip() for index in sorted(header.filled)}
    if 0 not in columns and any(line.cells[0].strip() for line in body):
        columns = {0: INDEX_COLUMN} | columns
    seen: dict[str, int] = {}
    for index, name in columns.items():
        if seen.setdefault(fold(name), index) != index:
            cause = f"The column {quote(name)} is repeated: columns {seen[fold(name)] + 1} and {index + 1}."
            advice = "Rename one, or set header_row if this is not the header."
            raise BadLine(f"{cause} {advice}{_two_rows(header, body)}", header.number)
    if "_key" in seen and fold(key or "") != "_key":
        raise BadLine("_key is the name of a row's key. Rename that column, or set key: _key.", header.number)
    if key:
        if fold(key) not in seen:
            hint = suggest(key, columns.values()) or f" There are {some(map(quote, columns.values()), 20)}."
            raise BadLine(f"There is no column {quote(key)} for the key.{hint}", header.number)
        columns[seen[fold(key)]] = key.strip()
    return columns


def _shown(grid: Grid, columns: dict[int, str], options: TableOptions) -> dict[int, str]:
    """Returns the columns without those that are hidden and to be skipped. The key's always stays."""
    skipped = grid.hidden_columns if options.hidden == "skip" else ()
    key = (options.key or "").strip()
    return {index: name for index, name in columns.items() if index not in skipped or name == key}


def _fill_merged(body: list[Line], columns: dict[int, str], merged: list[Area]) -> None:
    """Gives a merged cell's text to each row and column that it covers.

    One that spans the whole table is a heading or a note, and stays in its own cell.
    """
    numbers = [line.number for line in body]
    for area in merged:
        lines = body[bisect_left(numbers, area.top) : bisect_right(numbers, area.bottom)]
        covered = [index for index in columns if area.left <= index <= area.right]
        if lines and lines[0].number == area.top and len(covered) < len(columns):
            text = "".join(lines[0].cells[area.left : area.left + 1])
            for line, index in product(lines, covered):
                line.cells.extend([""] * (index + 1 - len(line.cells)))
                line.cells[index] = text


def _keep_plain(body: list[Line], header: Line, merged: list[Area]) -> list[str]:
    """Makes every cell mere text, as in 0.1.0, and returns a warning if a new job would read it otherwise."""
    if nested := [line for line in body if any(isinstance(cell, JsonText) for cell in line.cells)]:
        for line in nested:
            line.cells[:] = map(str, line.cells)
        return [AS_BEFORE.format("read a list or an object as text", "can reach into them")]
    if any(area.bottom > header.number for area in merged):
        return [AS_BEFORE.format("gave a merged cell's value only to its first cell", "fills them all")]
    return []


def _rows(
    grid: Grid, body: list[Line], header: Line, columns: dict[int, str], options: TableOptions
) -> list[Row]:
    rows, key, width = [], options.key, max(columns, default=0) + 1
    shown, skipping = _shown(grid, columns, options), options.hidden == "skip"
    known = columns.keys() | (grid.hidden_columns if skipping else set())
    for number, line in enumerate(body, 1):  # hidden rows count, so that a filter changes no row's key
        if skipping and line.number in grid.hidden_rows:
            continue
        if stray := line.filled - known:
            cause = f"{quote(line.cells[min(stray)])} is in column {min(stray) + 1}, which has no name in row"
            advice = "Name the column, or set header_row, or cells to where the table is."
            if grid.delimiter:
                advice += " A cell that holds the delimiter needs quotes."
            raise BadLine(f"{cause} {header.number}. {advice}{_two_rows(header, body)}", line.number)
        if grid.delimiter and len(line.cells) == 1 < width:
            cause = f"This row has one cell, {quote(line.cells[0])}, and the header has {width}."
            raise BadLine(f"{cause} Complete it or set delimiter. {ends_above(line)}", line.number)
        if line.cells == header.cells and width > 1 and header.number:
            raise BadLine(f"This row repeats the header. Remove it. {ends_above(line)}", line.number)
        cells = line.cells + [""] * (width - len(line.cells))
        values = {name: cells[index] for index, name in shown.items()}
        rows.append(Row(values[key.strip()].strip() if key else str(number), line.number, values))
    if key:
        _check_keys(rows, key)
    return rows


def _two_rows(header: Line, body: list[Line]) -> str:
    """Returns a sentence to append to a refusal, if the first row under the header could belong to it."""
    first = body[0]
    if not header.number or any(map(is_number, first.cells)):
        return ""
    return f" If the header has two rows, set header_row: [{header.number}, {first.number}]."


def _check_keys(rows: list[Row], column: str) -> None:
    lines: dict[str, list[int]] = {}
    for row in rows:
        lines.setdefault(row.key, []).append(row.line)
    if blank := lines.get(""):
        noun = "rows" if len(blank) > 1 else "row"
        cause = f"The key {quote(column)} is blank in {noun} {some(blank, 8)}."
        if blank == [rows[0].line]:
            cause += " If that row is part of the header, list the header's rows in header_row."
        elif blank == [row.line for row in rows[-len(blank) :]]:
            cause += f" {ends_above(Line(blank[0], []))}"
        raise BadLine(cause, blank[0])
    if repeated := {key: numbers for key, numbers in lines.items() if len(numbers) > 1}:
        shown = some(f"{quote(key)} (rows {some(numbers, 8)})" for key, numbers in repeated.items())
        raise BadLine(f"The key {quote(column)} is repeated: {shown}.", next(iter(repeated.values()))[1])
