"""Encodes a table as a file that Excel opens rightly, and in which no cell is a formula."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from coordination.errors import Refused

ENDINGS = (".csv", ".tsv", ".xlsx")
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠].", re.DOTALL)
PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)*([eE][+-]?[0-9]+)?")
# What XML cannot hold, and what Excel would take for its own way of writing that.
UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
EXCEL_CELL, EXCEL_COLUMNS = 32_767, 16_384


class Number(str):
    """A JSON number, as it was written."""


@dataclass(frozen=True)
class Sheet:
    rows: Sequence[Sequence[str]]  # the header first
    failed: Collection[int] = ()  # indexes into `rows`
    delimiter: str = ","


def encode(sheet: Sheet, ending: str) -> bytes:
    if ending == ".xlsx":
        return _workbook(sheet)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if ending == ".tsv" else sheet.delimiter)
    writer.writerows(map(_inert, row) for row in sheet.rows)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes a legacy encoding


def _inert(text: str) -> str:
    """Puts an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text


def _workbook(sheet: Sheet) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Font, PatternFill

    if len(sheet.rows[0]) > EXCEL_COLUMNS:
        raise Refused(f"A workbook holds {EXCEL_COLUMNS:,} columns, and this table has more. Export to .csv.")
    book = Workbook()
    page, bold, red = book.active, Font(bold=True), PatternFill("solid", fgColor="FFFDE2E1")
    for index, row in enumerate(sheet.rows):
        for column, text in enumerate(row, 1):
            _fill(cell := page.cell(index + 1, column), text)
            if index == 0:
                cell.font = bold
                widest = max(len(other[column - 1]) for other in sheet.rows[:200])
                page.column_dimensions[cell.column_letter].width = min(max(widest, 8), 50) + 2
            elif index in sheet.failed:
                cell.fill = red
    page.freeze_panes = "A2"
    book.save(data := io.BytesIO())
    return data.getvalue()


def _fill(cell: Any, text: str) -> None:
    """Sets a workbook's cell to a number or a text, never a formula."""
    if isinstance(text, Number) and re.fullmatch(r"-?[0-9.]{1,15}", text):  # Excel keeps 15 digits
        cell.value = float(text) if "." in text else int(text)
    elif text:
        written = UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(written.encode("utf-16-le")) > 2 * EXCEL_CELL:  # openpyxl would cut it without a word
            raise Refused(
                f"Cell {cell.coordinate} is over Excel's {EXCEL_CELL:,} characters. Export to .csv."
            )
        cell.value = written
        cell.data_type, cell.number_format = "s", "@"  # text now, and still text after an edit
