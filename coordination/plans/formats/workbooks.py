"""Reads Excel workbooks. A cell is stored as a value and a format, and together they give what was typed."""

import io
import re
import warnings
import zipfile
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import openpyxl

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS, Grid, Line, has_content, key_line
from coordination.plans.spec import TableOptions
from coordination.plans.spec.values import fold
from coordination.rules import limits
from coordination.rules.text import quote, some

UNPACKED_BYTES = 512 * limits.MB
LAST_ROW = 1_048_576


def read_workbook(data: bytes, options: TableOptions) -> Grid:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > UNPACKED_BYTES:
                raise BadLine(f"The workbook unpacks to over {UNPACKED_BYTES // limits.MB} MB.")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions that are not read
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as values,
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True)) as formulas,
        ):
            name, lines = _choose(values, options)
            _check_formulas(values[name], formulas[name])
            return Grid(lines, sheet=name)
    except BadLine:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part provokes
        raise BadLine(
            f"This is not an xlsx workbook that can be read ({error}). Save it as xlsx or CSV."
        ) from None


def _choose(book: Any, options: TableOptions) -> tuple[str, list[Line]]:
    """Returns the name and lines of the sheet that the plan names, or of the only one that fits."""
    if options.sheet:
        for sheet in book.worksheets:
            if fold(sheet.title) == fold(options.sheet):
                return sheet.title, _lines(sheet)
        raise BadLine(
            f"There is no sheet {quote(options.sheet)}, only {some(map(repr, book.sheetnames), 8)}."
        )
    visible = {sheet.title: _lines(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    used = [name for name, lines in visible.items() if lines]
    names = [name for name in used if key_line(visible[name], options.key)] or used
    if not names:
        raise BadLine("The table is empty.")
    if len(names) > 1:
        raise BadLine(f"The rows could be on any of the sheets {some(map(repr, names), 8)}. Set sheet.")
    return names[0], visible[names[0]]


def _lines(sheet: Any) -> list[Line]:
    sheet.reset_dimensions()  # some programs state a size that leaves rows out
    lines, count = [], 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (count := count + len(row)) > CELLS or number > LAST_ROW:
            raise BadLine(TOO_MANY_CELLS, number)
        if has_content(cells := [_text(cell) for cell in row]):
            lines.append(Line(number, cells))
    return lines


def _check_formulas(values: Any, formulas: Any) -> None:
    """Refuses a formula with no stored result, which would read as a blank. Programs often write those."""
    formulas.reset_dimensions()
    found = {cell.coordinate for row in formulas.iter_rows() for cell in row if cell.data_type == "f"}
    for row in values.iter_rows() if found else ():
        for cell in row:
            if cell.value is None and cell.data_type != "str" and getattr(cell, "coordinate", "") in found:
                cause = f"The formula in {cell.coordinate} has no stored result."
                raise BadLine(f"{cause} Open the workbook in a spreadsheet program and save it.", cell.row)


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, cell.number_format or "")
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return str(value)
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).replace("_x000D_", "\r").replace("\r\n", "\n").replace("\r", "\n")


def _number(value: float, style: str) -> str:
    """Formats a number with the zeros and the percent sign that its format shows, but never rounds to it."""
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")  # Excel's own precision
    style = style.partition(";")[0]
    if re.fullmatch(r"0+(\\?[- ]0+)+", style) and number == int(number) >= 0:  # such as 00000-0000
        digits = list(str(int(number)).zfill(style.count("0")))
        if len(digits) == style.count("0"):
            return re.sub("0", lambda _: digits.pop(0), style.replace("\\", ""))
    style = re.sub(r'"[^"]*"|\[[^\]]*\]|[\\_*].', "", style)
    percent = "%" if "%" in style else ""
    whole, _, fraction = f"{abs(number * 100 if percent else number):f}".partition(".")
    zeros = None if "E" in style else re.search(r"(0+)(?:\.(0*))?", style)
    whole = whole.zfill(len(zeros[1]) if zeros else 0)
    fraction = fraction.rstrip("0").ljust(len(zeros[2] or "") if zeros else 0, "0")
    return f"{'-' if number < 0 else ''}{whole}{'.' if fraction else ''}{fraction}{percent}"
