"""Writes a table a row at a time, as a file that Excel opens rightly and in which no cell is a formula."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from coordination.errors import Refused

ENDINGS = (".csv", ".tsv", ".xlsx", ".jsonl")
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠].", re.DOTALL)
PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)*([eE][+-]?[0-9]+)?")
# What XML cannot hold, and what Excel would take for its own way of writing that.
UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
LINE_BREAKS = {
    ord(each): f"\\u{ord(each):04x}" for each in "\x85\u2028\u2029"
}  # that JSON leaves as they are
EXCEL_CELL, EXCEL_COLUMNS = 32_767, 16_384
MEASURED_ROWS = 200  # for the width of a workbook's columns


class Json(str):
    """A value in JSON's spelling, other than a string. `null` is blank."""


class Number(Json):
    """A JSON number, as it was written."""


NULL = Json()


class Row(NamedTuple):
    values: Sequence[str]
    failed: bool = False


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Iterable[Row]  # read once
    delimiter: str = ","


def write(sheet: Sheet, ending: str, file: IO[bytes]) -> None:
    if ending == ".xlsx":
        _write_workbook(sheet, file)
    elif ending == ".jsonl":
        file.writelines(_json_line(sheet.header, row) for row in sheet.rows)
    else:
        text = codecs.getwriter("utf-8-sig")(file)  # without the mark, Excel assumes a legacy encoding
        writer = csv.writer(text, delimiter="\t" if ending == ".tsv" else sheet.delimiter)
        writer.writerows(map(_inert, row.values) for row in chain([Row(sheet.header)], sheet.rows))


def _inert(text: str) -> str:
    """Puts an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text


def _json_line(header: Sequence[str], row: Row) -> bytes:
    pairs = (f"{_json(name)}: {_json(value)}" for name, value in zip(header, row.values, strict=True))
    return f"{{{', '.join(pairs)}}}\n".translate(LINE_BREAKS).encode()


def _json(value: str) -> str:
    return (value or "null") if isinstance(value, Json) else json.dumps(value, ensure_ascii=False)


def _write_workbook(sheet: Sheet, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import Cell
    from openpyxl.styles import Font, PatternFill
    from openpyxl.utils import get_column_letter

    if len(sheet.header) > EXCEL_COLUMNS:
        raise Refused(f"A workbook holds {EXCEL_COLUMNS:,} columns, and this table has more. Export to .csv.")
    book = Workbook(write_only=True)
    page, bold, red = book.create_sheet(), Font(bold=True), PatternFill("solid", fgColor="FFFDE2E1")
    rows = chain([Row(sheet.header)], sheet.rows)
    top = list(islice(rows, MEASURED_ROWS))
    for column, texts in enumerate(zip(*(row.values for row in top), strict=True), 1):
        page.column_dimensions[get_column_letter(column)].width = min(max(8, *map(len, texts)), 50) + 2
    page.freeze_panes = "A2"
    try:
        for number, row in enumerate(chain(top, rows), 1):
            cells = [Cell(page, number, column) for column in range(1, len(row.values) + 1)]
            for cell, text in zip(cells, row.values, strict=True):
                _fill(cell, text)
                if number == 1:
                    cell.font = bold
                elif row.failed:
                    cell.fill = red
            page.append(cells)
    finally:
        book.save(file)  # also after a refusal, since nothing else removes openpyxl's temporary file


def _fill(cell: Any, text: str) -> None:
    """Sets a workbook's cell to a number, a truth value or a text, never a formula."""
    if isinstance(text, Number) and re.fullmatch(r"-?[0-9.]{1,15}", text):  # Excel keeps 15 digits
        cell.value = float(text) if "." in text else int(text)
    elif isinstance(text, Json) and text in ("true", "false"):
        cell.value = text == "true"
    elif text:
        written = UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(written.encode("utf-16-le")) > 2 * EXCEL_CELL:  # openpyxl would cut it without a word
            raise Refused(
                f"Cell {cell.coordinate} is over Excel's {EXCEL_CELL:,} characters. Export to .csv."
            )
        cell.value = str(written)
        cell.data_type, cell.number_format = "s", "@"  # text now, and still text after an edit
