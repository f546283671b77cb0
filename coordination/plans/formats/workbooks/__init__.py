"""Reads the workbooks that spreadsheet programs save, and chooses the sheet.

Each format has a reader that yields `Sheet`s. It may leave a sheet empty that is not `wanted`.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import ZipFile

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import Grid, NoSuchSheet, key_line
from coordination.plans.formats.workbooks import excel_xml, opendocument, web_pages, xls, xlsb, xlsx
from coordination.plans.formats.workbooks.sheets import SAVE, Sheet, Wanted
from coordination.plans.spec import TableOptions
from coordination.plans.spec.values import fold
from coordination.rules import limits
from coordination.rules.text import some

UNPACKED_BYTES = 512 * limits.MB


def read_binary(data: bytes, options: TableOptions) -> Grid:
    wanted = _wanted(options)
    with _refusing_damage():
        if data.startswith(b"PK"):
            return _choose(list(_read_zip(data, wanted)), options)
        return _choose(list(xls.read(data, wanted, options.encoding)), options)


def read_textual(text: str, options: TableOptions) -> Grid:
    top = text[:5000]
    with _refusing_damage():
        if "<office:document" in top:
            sheets = opendocument.read(io.StringIO(text))
        elif excel_xml.NAMESPACE in top and "Workbook" in top and "<html" not in top.lower():
            sheets = excel_xml.read(text)
        else:
            sheets = web_pages.read(text)
        return _choose(list(sheets), options)


def _read_zip(data: bytes, wanted: Wanted) -> Iterator[Sheet]:
    with ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > UNPACKED_BYTES:
            raise BadLine(f"The workbook unpacks to over {UNPACKED_BYTES // limits.MB} MB.")
        names = archive.namelist()
        if "encrypted-package" in names or "content.xml" in names:
            yield from opendocument.read_package(archive)
        elif "xl/workbook.bin" in names:
            yield from xlsb.read(data, archive, wanted)
        elif "[Content_Types].xml" in names and not any(name.startswith(("word/", "ppt/")) for name in names):
            yield from xlsx.read(data, archive, wanted)
        else:
            raise BadLine(f"This file holds no workbook of Excel's or LibreOffice's. {SAVE}")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that are not read
            yield
    except BadLine:
        raise
    except Exception as error:  # the libraries let through whatever a damaged part provokes
        raise BadLine(f"The workbook is damaged or incomplete, or is no workbook. {SAVE}") from error


def _wanted(options: TableOptions) -> Wanted:
    return lambda sheet: fold(sheet.name) == fold(options.sheet) if options.sheet else sheet.visible


def _choose(sheets: list[Sheet], options: TableOptions) -> Grid:
    """Returns the sheet that the plan names, or the only visible one that fits."""
    wanted = [(sheet, sheet.grid()) for sheet in filter(_wanted(options), sheets)]
    if options.sheet and not wanted:
        raise NoSuchSheet(options.sheet, [sheet.name for sheet in sheets])
    used = [(sheet, grid) for sheet, grid in wanted if grid.lines or sheet.uncomputed]
    fitting = (
        wanted[:1]
        if options.sheet
        else [each for each in used if key_line(each[1].lines, options.key)] or used
    )
    if not fitting:
        hidden = some(repr(sheet.name) for sheet in sheets if not sheet.visible)
        raise BadLine(
            "The table is empty." + (f" To read a hidden sheet ({hidden}), set sheet." if hidden else "")
        )
    if len(fitting) > 1:
        names = some((repr(sheet.name) for sheet, _ in fitting), 8)
        raise BadLine(f"The rows could be on any of the sheets {names}. Set sheet.")
    sheet, grid = fitting[0]
    sheet.check_formulas(options.area)
    return grid
