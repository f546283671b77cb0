"""Chooses a table's reader. A workbook is known by its contents, since its ending often says otherwise."""

import re
from dataclasses import replace

from coordination.plans.errors import BadLine
from coordination.plans.formats.delimited import read_delimited
from coordination.plans.formats.encodings import decode_table, doubts
from coordination.plans.formats.grids import Grid, NoSuchSheet
from coordination.plans.formats.json_rows import read_json
from coordination.plans.spec import TableOptions

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
JSON = (".json", ".jsonl", ".ndjson")
DELIMITED = (".csv", ".tsv", ".tab")
ZIPPED = (".xlsx", ".xlsm", ".xlsb", ".xltx", ".xltm", ".ods", ".ots")
TABLES = (*JSON, *DELIMITED, *ZIPPED, ".xls", ".fods")
UNREAD = (".dbf", ".dif", ".slk", ".sylk", ".mht", ".mhtml")  # which would pass for delimited text
NO_TABLES = {  # by their first bytes. Any other message would blame the encoding
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "packed with gzip",
    b"PAR1\x15": "in the Parquet format",
    b"SQLite format 3\0": "an SQLite database",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
MARKUP = re.compile(
    r"\s*<(\?xml|!doctype|!--|(html|head|meta|body|style|div|table|workbook)\b)", re.IGNORECASE
)


def read_grid(suffix: str, data: bytes, options: TableOptions) -> Grid:
    if data.startswith((ZIP, COMPOUND_FILE)):
        from coordination.plans.formats.workbooks import read_binary  # openpyxl is slow to import

        return read_binary(data, options)
    if kind := next((kind for start, kind in NO_TABLES.items() if data.startswith(start)), None):
        raise BadLine(f"This file is {kind}, which cannot be read as a table. Give it as xlsx or CSV.")
    if suffix in ZIPPED:
        raise BadLine(f"This is not a {suffix} workbook, or it is damaged. Save it as xlsx or CSV.")
    if suffix in UNREAD:
        raise BadLine(f"A {suffix} file cannot be read as a table. Save it as xlsx or CSV.")
    decoded = decode_table(data, options.encoding)
    grid = _read_text(decoded.text, suffix, options)
    return replace(grid, encoding=decoded.encoding, warnings=[*doubts(decoded), *grid.warnings])


def sheet_names(suffix: str, data: bytes) -> list[str]:
    """Returns the names of a workbook's sheets, without reading their cells. Other tables have none."""
    try:
        read_grid(suffix, data, TableOptions(sheet="/"))  # which no program allows as a sheet's name
    except BadLine as error:
        return error.names if isinstance(error, NoSuchSheet) else []
    return []


def _read_text(text: str, suffix: str, options: TableOptions) -> Grid:
    if suffix not in DELIMITED and MARKUP.match(text):
        from coordination.plans.formats.workbooks import read_textual

        return read_textual(text, options)
    if options.sheet:
        raise BadLine("sheet is set, but this file is not a workbook.")
    if suffix in JSON or (suffix != ".csv" and text.startswith('{"')):
        if options.cells:
            raise BadLine("cells is set, but a JSON file has no cells.")
        return read_json(text, suffix)
    return read_delimited(text, "\t" if suffix in (".tsv", ".tab") else ",", options)
