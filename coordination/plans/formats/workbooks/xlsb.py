"""Reads Excel's binary workbooks.

python-calamine gives the values. It tells nothing of number formats, errors, and merged or hidden cells, so
those come from the file's records, which Microsoft's [MS-XLSB] describes.
"""

import io
from collections.abc import Iterator
from struct import unpack_from
from zipfile import ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS
from python_calamine import CalamineWorkbook
from xlrd import error_text_from_code

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS
from coordination.plans.formats.workbooks.sheets import SAVE, Sheet, Wanted
from coordination.plans.formats.workbooks.values import cell_text
from coordination.plans.formats.workbooks.xlsx import related
from coordination.rules.areas import Area

ROW, FORMAT, STYLE, COLUMNS, SHEET, MERGED, CELL_STYLES = 0, 44, 47, 60, 156, 176, 617
VALUES, ERRORS, SHORT_VALUES = range(2, 12), (3, 11), range(13, 19)


def read(data: bytes, archive: ZipFile, wanted: Wanted) -> Iterator[Sheet]:
    paths = related(archive, "xl/workbook.bin")
    formats = _formats(archive.read("xl/styles.bin")) if "xl/styles.bin" in archive.namelist() else []
    for kind, record in _records(archive.read("xl/workbook.bin")):
        if kind == SHEET:
            link = _string(record, 8)
            sheet = Sheet(_string(record, 12 + 2 * len(link)), visible=not record[0])
            if wanted(sheet) and "worksheets/" in paths[link]:
                _read_values(sheet, data, _read_layout(sheet, archive.read(paths[link]), formats))
            yield sheet


def _read_values(sheet: Sheet, data: bytes, styles: dict[tuple[int, int], str]) -> None:
    try:
        source = CalamineWorkbook.from_filelike(io.BytesIO(data)).get_sheet_by_name(sheet.name)
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Rust's, which is no Exception and cannot be imported
            raise ValueError(error) from None
        raise
    for row, values in enumerate(source.to_python(skip_empty_area=False), 1):
        for column, value in enumerate(values):
            sheet.put(row, column, cell_text(value, styles.get((row, column), "")))


def _read_layout(sheet: Sheet, part: bytes, formats: list[str]) -> dict[tuple[int, int], str]:
    """Notes errors and merged and hidden cells in the sheet, and returns the cells' number formats."""
    styles, row, height, width = {}, 0, 0, 0
    for kind, record in _records(part):
        if kind == ROW:
            row = unpack_from("<I", record)[0] + 1
            if record[11] & 0x10:
                sheet.hidden_rows.add(row)
        elif kind in VALUES:
            column, style = unpack_from("<IH", record)
            height, width = max(height, row), max(width, column + 1)
            if height * width > CELLS:  # calamine would ask for memory for every one
                raise BadLine(TOO_MANY_CELLS, row)
            if kind in ERRORS:
                sheet.put(row, column, error_text_from_code.get(record[8], "#N/A"))
            elif style:
                styles[row, column] = formats[style]
        elif kind in SHORT_VALUES:  # calamine would pass over them
            raise BadLine(f"This workbook's cells are in a short form that cannot be read. {SAVE}")
        elif kind == COLUMNS and record[16] & 1:
            sheet.hide_columns(*unpack_from("<II", record))
        elif kind == MERGED:
            top, bottom, left, right = unpack_from("<4I", record)
            sheet.merged.append(Area(top + 1, left, bottom + 1, right))
    return styles


def _formats(part: bytes) -> list[str]:
    """Returns the number format of each cell style."""
    known, formats = dict(BUILTIN_FORMATS), list[str]()
    for kind, record in _records(part):
        if kind == FORMAT:
            known[unpack_from("<H", record)[0]] = _string(record, 2)
        elif kind == CELL_STYLES:  # those before are named styles, which no cell refers to
            formats.clear()
        elif kind == STYLE:
            formats.append(known.get(unpack_from("<H", record, 2)[0], ""))
    return formats


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    stream = io.BytesIO(part)
    while stream.tell() < len(part):
        yield _number(stream), stream.read(_number(stream))


def _number(stream: io.BytesIO) -> int:
    """Reads a number of up to four bytes, in which the top bit of each says that another follows."""
    number = 0
    for shift in (0, 7, 14, 21):
        (byte,) = stream.read(1)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number


def _string(record: bytes, start: int) -> str:
    (length,) = unpack_from("<I", record, start)
    return record[start + 4 : start + 4 + 2 * length].decode("utf-16-le")
