"""Reads the workbooks of Excel 95 to 2003 with xlrd."""

import io
from collections.abc import Iterator
from typing import Any

import xlrd

from coordination.plans.errors import BadLine
from coordination.plans.formats.workbooks.sheets import PASSWORD, Sheet, Wanted
from coordination.plans.formats.workbooks.values import cell_text, serial_text


def read(data: bytes, wanted: Wanted, encoding: str | None) -> Iterator[Sheet]:
    if "EncryptedPackage".encode("utf-16-le") in data:  # an xlsx with a password is wrapped like an xls
        raise BadLine(PASSWORD)
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            ragged_rows=True,
            encoding_override=encoding,
            logfile=io.StringIO(),
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise BadLine(PASSWORD) from None
        raise
    for source in book.sheets():
        if wanted(sheet := Sheet(source.name, not source.visibility)):
            for row in range(source.nrows):
                for column, cell in enumerate(source.row(row)):
                    sheet.put(row + 1, column, _text(book, cell))
            for top, below, left, beside in source.merged_cells:
                sheet.merge(top + 1, left, below - top, beside - left)
            sheet.hidden_rows = {row + 1 for row, info in source.rowinfo_map.items() if info.hidden}
            sheet.hidden_columns = {column for column, info in source.colinfo_map.items() if info.hidden}
        yield sheet


def _text(book: Any, cell: Any) -> str:
    match cell.ctype:
        case xlrd.XL_CELL_BOOLEAN:
            return cell_text(bool(cell.value))
        case xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
            style = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
            unwritten = "yyyy-mm-dd" if cell.ctype == xlrd.XL_CELL_DATE else ""  # built in for some countries
            return serial_text(cell.value, style or unwritten, from_1904=bool(book.datemode))
    return cell_text(cell.value)
