"""Reads tables as people save them. Every value is text, and what is ambiguous is refused."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from coordination.plans.errors import BadLine, PlanError, Problem
from coordination.plans.formats.delimited import read_delimited
from coordination.plans.formats.encodings import WESTERN, decode
from coordination.plans.formats.grids import Grid, Line, find_header
from coordination.plans.formats.json_lines import read_json_lines
from coordination.plans.spec import TableOptions
from coordination.plans.spec.values import fold
from coordination.rules.text import quote, some, suggest

INDEX_COLUMN = "column 1"  # pandas and R save their index under a blank name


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
    header_row: int | None  # JSON Lines has none
    encoding: str | None
    delimiter: str | None
    sheet: str | None
    warnings: list[str]


def read_table(
    name: str, data: bytes, options: TableOptions | None = None, *, allow_empty: bool = False
) -> Table:
    options = options or TableOptions()
    try:
        grid = _grid(PurePosixPath(name).suffix.lower(), data, options)
        if grid.lines and grid.lines[0].number == 0:
            header = grid.lines[0]
        else:
            header = find_header(grid.lines, options) if grid.lines or not allow_empty else Line(0, [])
        body = [line for line in grid.lines if line.number > header.number]
        if not body and not allow_empty:
            raise BadLine("The table has no rows under its header.", header.number)
        columns = _columns(header, body, options.key) if body else {}
        rows = _rows(body, header, columns, options.key, delimited=bool(grid.delimiter))
    except BadLine as error:
        raise PlanError(Problem(name, error.line, str(error))) from None
    return Table(
        [header.cells[index] for index in columns],
        list(columns.values()),
        rows,
        header.number or None,
        grid.encoding,
        grid.delimiter,
        grid.sheet,
        [f"{name}: {guess}" for guess in _guesses(grid, header, options)],
    )


def _grid(suffix: str, data: bytes, options: TableOptions) -> Grid:
    if data.startswith(b"PK\x03\x04"):
        from coordination.plans.formats.workbooks import read_workbook

        return read_workbook(data, options)
    if data.startswith(b"\xd0\xcf\x11\xe0") or suffix in (".xlsx", ".xlsm"):
        raise BadLine(
            "This workbook is in an old format, has a password, or is damaged. Save it as xlsx or CSV."
        )
    if options.sheet:
        raise BadLine("sheet is set, but this file is not a workbook.")
    advice = (
        "Save the file as UTF-8, or set encoding (such as cp1252, cp1250, cp1251, mac_roman or shift_jis)."
    )
    text, encoding = decode(data, options.encoding, advice=advice)
    if suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".csv" and text.startswith('{"')):
        return read_json_lines(text, encoding)
    return read_delimited(text, encoding, "\t" if suffix in (".tsv", ".tab") else ",", options)


def _columns(header: Line, body: list[Line], key: str | None) -> dict[int, str]:
    """Returns the columns' names by index. Refuses a repeated name, and a key that is not among them."""
    columns = {index: header.cells[index].strip() for index in sorted(header.filled)}
    if 0 not in columns and any(line.cells[0].strip() for line in body):
        columns = {0: INDEX_COLUMN} | columns
    seen: dict[str, int] = {}
    for index, name in columns.items():
        if seen.setdefault(fold(name), index) != index:
            cause = f"The column {quote(name)} is repeated: columns {seen[fold(name)] + 1} and {index + 1}."
            raise BadLine(f"{cause} Rename one, or set header_row if this is not the header.", header.number)
    if "_key" in seen and fold(key or "") != "_key":
        raise BadLine("_key is the name of a row's key. Rename that column, or set key: _key.", header.number)
    if key:
        if fold(key) not in seen:
            hint = suggest(key, columns.values()) or f" There are {some(map(quote, columns.values()), 20)}."
            raise BadLine(f"There is no column {quote(key)} for the key.{hint}", header.number)
        columns[seen[fold(key)]] = key.strip()
    return columns


def _rows(
    body: list[Line], header: Line, columns: dict[int, str], key: str | None, *, delimited: bool
) -> list[Row]:
    rows, width = [], max(columns, default=0) + 1
    for number, line in enumerate(body, 1):
        if stray := line.filled - columns.keys():
            cause = f"{quote(line.cells[min(stray)])} is in column {min(stray) + 1}, which has no name in row"
            advice = "Name the column, put quotes around a cell that holds the delimiter, or set header_row."
            raise BadLine(f"{cause} {header.number}. {advice}", line.number)
        if delimited and len(line.cells) == 1 < width:
            cause = f"This row has one cell, {quote(line.cells[0])}, and the header has {width}."
            raise BadLine(f"{cause} Complete it or remove it, or set delimiter.", line.number)
        if line.cells == header.cells and width > 1 and header.number:
            raise BadLine("This row repeats the header. Remove it.", line.number)
        cells = line.cells + [""] * (width - len(line.cells))
        values = {name: cells[index] for index, name in columns.items()}
        rows.append(Row(values[key.strip()].strip() if key else str(number), line.number, values))
    if key:
        _check_keys(rows, key)
    return rows


def _check_keys(rows: list[Row], column: str) -> None:
    lines: dict[str, list[int]] = {}
    for row in rows:
        lines.setdefault(row.key, []).append(row.line)
    if blank := lines.get(""):
        noun = "rows" if len(blank) > 1 else "row"
        raise BadLine(f"The key {quote(column)} is blank in {noun} {some(blank, 8)}.", blank[0])
    if repeated := {key: numbers for key, numbers in lines.items() if len(numbers) > 1}:
        shown = some(f"{quote(key)} (rows {some(numbers, 8)})" for key, numbers in repeated.items())
        raise BadLine(f"The key {quote(column)} is repeated: {shown}.", next(iter(repeated.values()))[1])


def _guesses(grid: Grid, header: Line, options: TableOptions) -> list[str]:
    """Returns a warning for each thing that was guessed about the table."""
    guesses = []
    if grid.encoding == WESTERN and not options.encoding:
        guesses.append(
            f"Not UTF-8, so read as Western text ({WESTERN}). If letters look wrong, set encoding."
        )
    if grid.lines and header != grid.lines[0] and not options.header_row:
        guesses.append(f"Row {header.number} is taken as the header. If it is not, set header_row.")
    for line in _odd_rows([line for line in grid.lines if line.number > header.number]):
        guesses.append(f"Row {line.number} looks like a total or units, and counts as a row like any other.")
    return guesses


def _odd_rows(body: list[Line]) -> list[Line]:
    """Returns the first or last row if it is much emptier than all those between, or is called a total."""
    fewest = min((len(line.filled) for line in body[1:-1]), default=0)
    return [
        line
        for line in body[:1] + body[1:][-1:]
        if len(line.filled) < fewest - 1 or fold(line.cells[0]).rstrip(":") in ("total", "grand total", "sum")
    ]
