"""Words what a person should check about how a table was read, with the option that settles it."""

import re
from itertools import takewhile

from coordination.plans.formats.grids import TOP, Grid, Line, after_gap
from coordination.plans.spec import TableOptions
from coordination.plans.spec.values import fold
from coordination.rules.text import counted, quote, some

TOTALS = (
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "итого",
    "合計",
    "合计",
)
SPECIAL = "looks like a total or units, and counts as a row like any other."
SPARSE = "is much emptier than the others, and counts as a row like any other."
NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*%?")


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()))


def ends_above(line: Line) -> str:
    return f'If the table ends above row {line.number}, set cells: "1:{line.number - 1}".'


def hidden_parts(grid: Grid, body: list[Line], columns: dict[int, str]) -> list[str]:
    """Returns a warning if the table has rows or columns that a person does not see."""
    parts = []
    if rows := sum(line.number in grid.hidden_rows for line in body):
        parts.append(f"{rows:,} of its {counted(len(body), 'row')}")
    if names := [quote(name) for index, name in columns.items() if index in grid.hidden_columns]:
        parts.append(f"the column{'s' * (len(names) > 1)} {some(names)}")
    advice = "Set hidden: skip to leave out what is hidden, or hidden: keep."
    return [f"The sheet hides {' and '.join(parts)}, but all are read. {advice}"] if parts else []


def guesses(
    grid: Grid, header: list[Line], body: list[Line], below: list[Line], options: TableOptions
) -> list[str]:
    """Returns a warning for each doubt about where the table starts and ends. `cells` leaves out `below`."""
    found, numbers = [], [line.number for line in header]
    if len(header) > 1 and not options.header_row:
        found.append(f"Rows {some(numbers)} are taken as the header. If they are not, set header_row.")
    elif grid.lines and header[0] != grid.lines[0] and not options.header_row:
        found.append(f"Row {numbers[0]} is taken as the header. If it is not, set header_row.")
    is_json = not numbers[0]
    is_units = bool(body) and not is_json and _is_heading(body[0], body[1:TOP])
    if odd := body and (SPECIAL if is_units else _oddity(body[0], body[1:-1])):
        advice = f" If it is part of the header, set header_row: {[*numbers, body[0].number]}."
        found.append(f"Row {body[0].number} {odd}{'' if is_json else advice}")
    if body and (below or body[-1].number == options.area.bottom):
        return found + _cut_short(header[-1], body, below, options.cells or "")
    block = None if is_json else _next_block(body)
    rows = body[: body.index(block)] if block else body
    if len(rows) > 1 and (odd := _oddity(rows[-1], rows[1:-1])):
        found.append(f"Row {rows[-1].number} {odd}{'' if is_json else ' ' + ends_above(rows[-1])}")
    elif block:
        found.append(
            f"Row {block.number} follows an empty row, and is unlike those above. {ends_above(block)}"
        )
    return found


def _cut_short(header: Line, body: list[Line], below: list[Line], cells: str) -> list[str]:
    """Returns a warning if `cells` ends above rows that are like the table's, as it does once that grows."""
    block, fewest = _next_block([*body, *below], len(body)), min(len(line.filled) for line in body)
    following = takewhile(lambda line: line is not block and line.cells != header.cells, below)
    rows = [line for line in following if not (_is_odd(line, fewest) or len(line.filled) == 1 < fewest)]
    if not rows:
        return []
    longer = re.sub(r"\d+\s*$", str(rows[-1].number), cells.replace("$", ""))
    return [
        f"Nothing below row {body[-1].number} is read, which leaves out {counted(len(rows), 'row')} like "
        f'those above. To read to row {rows[-1].number}, set cells: "{longer}".'
    ]


def _oddity(line: Line, others: list[Line]) -> str:
    """Says what is odd about the first or last row, if anything. One with an id like the others' is a row."""
    if not _is_odd(line, min((len(other.filled) for other in others), default=0)):
        return ""
    if _is_total(line) or not line.cells[0].strip():
        return SPECIAL
    forms = {re.sub(r"\d+", "0", each.cells[0]) for each in (line, *others[:TOP])}
    return SPARSE if len(forms) > 1 else ""


def _is_odd(line: Line, fewest: int) -> bool:
    """Returns whether a row is much emptier than the others, or is called a total."""
    return len(line.filled) < fewest - 1 or _is_total(line)


def _is_total(line: Line) -> bool:
    return fold(line.cells[0]).rstrip(":") in TOTALS


def _is_heading(line: Line, others: list[Line]) -> bool:
    """Returns whether a row has no number, and words in a column where all the others have numbers."""
    if len(others) < 2 or any(map(is_number, line.cells)):
        return False
    return any(
        all(is_number("".join(other.cells[index : index + 1])) for other in others) for index in line.filled
    )


def _next_block(body: list[Line], start: int = 0) -> Line | None:
    """Returns the first row after a gap that starts something else: a note, a total or another table."""
    fewest = len(body[0].filled) if body else 0
    for position, line in enumerate(body):
        filled = len(line.filled)
        is_note = filled == 1 < fewest and not any(map(is_number, line.cells))
        if (
            position >= start
            and after_gap(body, position)
            and (is_note or _is_odd(line, fewest) or _is_heading(line, body[: min(position, TOP)]))
        ):
            return line
        fewest = min(fewest, filled)
    return None
