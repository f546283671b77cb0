"""Reads LibreOffice's workbooks: ods, ots and fods.

python-calamine reads no fods, and gives neither number formats nor merged or hidden cells of an ods.
"""

import io
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import IO
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from pydantic import TypeAdapter

from coordination.plans.errors import BadLine
from coordination.plans.formats.workbooks.sheets import COLUMNS, LAST_ROW, PASSWORD, Sheet
from coordination.plans.formats.workbooks.values import cell_text

OFFICE, TABLE, TEXT, STYLE, NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
DURATION = TypeAdapter(timedelta)
ELAPSED = "[h]"


def read_package(archive: ZipFile) -> Iterator[Sheet]:
    names = archive.namelist()
    if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise BadLine(PASSWORD)
    return read(*(archive.open(name) for name in ("styles.xml", "content.xml") if name in names))


def read(*parts: IO[bytes] | io.StringIO) -> Iterator[Sheet]:
    styles, table, depth = Styles(), None, 0
    for part in parts:
        for event, element in iterparse(part, ("start", "end")):
            if element.tag == f"{TABLE}table":
                depth += 1 if event == "start" else -1  # a chart has a table of its own
                if event == "start" and depth == 1:
                    table = Table(element, styles)
                elif table and not depth and table.sheet.name:
                    yield table.sheet
            elif event == "start" or depth > 1:
                continue
            elif table and element.tag == f"{TABLE}table-row":
                table.add_rows(element)
                element.clear()
            elif table and element.tag == f"{TABLE}table-column":
                table.add_columns(element)
            elif not depth and (element.tag == f"{STYLE}style" or element.tag.startswith(NUMBER)):
                styles.add(element)


class Styles:
    def __init__(self) -> None:
        self.formats: dict[str | None, str] = {}  # in Excel's notation, by number style and by cell style
        self.hidden: set[str | None] = set()  # the styles of hidden sheets

    def add(self, style: Element) -> None:
        if not (name := style.get(f"{STYLE}name")):
            return
        if style.tag.startswith(NUMBER):
            self.formats[name] = self._format(style)
        elif style.get(f"{STYLE}family") == "table-cell":
            source = style.get(f"{STYLE}data-style-name") or style.get(f"{STYLE}parent-style-name")
            self.formats[name] = self.formats.get(source, "")
        elif style.find(f"{STYLE}table-properties[@{TABLE}display='false']") is not None:
            self.hidden.add(name)

    def _format(self, style: Element) -> str:
        if (positive := style.find(f"{STYLE}map")) is not None:
            return self.formats.get(positive.get(f"{STYLE}apply-style-name"), "")
        if style.get(f"{NUMBER}truncate-on-overflow") == "false":
            return ELAPSED
        if (number := style.find(f"{NUMBER}number")) is None:
            return ""
        digits = ["0"] * min(int(number.get(f"{NUMBER}min-integer-digits", 1)), 99)
        for text in number.findall(f"{NUMBER}embedded-text"):  # the dash of 00000-0000
            if 0 < (position := int(text.attrib[f"{NUMBER}position"])) < len(digits):
                digits[-position] = f"{text.text or ''}0"
        shown = {
            key.rpartition("}")[2]: value for key, value in number.items()
        }  # by version, in two namespaces
        places = min(int(shown.get("min-decimal-places", shown.get("decimal-places", 0))), 99)
        percent = "%" if style.tag == f"{NUMBER}percentage-style" else ""
        return "".join(digits) + ("." + "0" * places if places else "") + percent


class Table:
    """A sheet while its columns and rows arrive."""

    def __init__(self, table: Element, styles: Styles) -> None:
        self.sheet = Sheet(
            table.get(f"{TABLE}name", ""), table.get(f"{TABLE}style-name") not in styles.hidden
        )
        self.formats, self.row = styles.formats, 1
        self.defaults: list[str | None] = []  # each column's cell style

    def add_columns(self, column: Element) -> None:
        first = len(self.defaults)
        count = min(_count(column, "columns-repeated"), COLUMNS - first)
        self.defaults += [column.get(f"{TABLE}default-cell-style-name")] * count
        if column.get(f"{TABLE}visibility", "visible") != "visible":
            self.sheet.hide_columns(first, first + count - 1)

    def add_rows(self, row: Element) -> None:
        numbers, column = range(self.row, self.row + _count(row, "rows-repeated")), 0
        for cell in row:
            columns = range(column, column := column + _count(cell, "columns-repeated"))
            if len(cell) or cell.get(f"{OFFICE}value-type"):
                self._add_cells(cell, numbers, columns, row.get(f"{TABLE}default-cell-style-name"))
            elif cell.get(f"{TABLE}formula"):
                self.sheet.uncomputed.append((self.row, columns.start))
        if row.get(f"{TABLE}visibility", "visible") != "visible":
            self.sheet.hidden_rows.update(numbers[:LAST_ROW])
        self.row = numbers.stop

    def _add_cells(self, cell: Element, rows: range, columns: range, row_style: str | None) -> None:
        value, height, width = _value(cell), _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        for column in columns[:COLUMNS] if value != "" else ():
            style = (
                cell.get(f"{TABLE}style-name")
                or row_style
                or next(iter(self.defaults[column : column + 1]), None)
            )
            shown, pattern = value, self.formats.get(style, "")
            if isinstance(value, timedelta) and not value.days and pattern != ELAPSED:
                shown = (datetime.min + value).time()
            text = cell_text(shown, pattern)
            for row in rows:
                self.sheet.put(row, column, text)
                self.sheet.merge(row, column, height, width)


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{TABLE}number-{what}", 1))


def _value(cell: Element) -> object:
    text = "\n".join(map(_text, cell.findall(f"{TEXT}p")))
    match cell.get(f"{OFFICE}value-type"):
        case "float" | "percentage" | "currency" if not (
            text.startswith("#") and cell.get(f"{TABLE}formula")
        ):
            return float(cell.attrib[f"{OFFICE}value"])
        case "date":
            return datetime.fromisoformat(cell.attrib[f"{OFFICE}date-value"])
        case "time":
            return DURATION.validate_python(cell.attrib[f"{OFFICE}time-value"])
        case "boolean":
            return cell.get(f"{OFFICE}boolean-value") == "true"
    return text or cell.get(f"{OFFICE}string-value", "")


def _text(element: Element) -> str:
    if element.tag == f"{TEXT}s":
        return " " * min(int(element.get(f"{TEXT}c", 1)), 1000)
    own = {f"{TEXT}tab": "\t", f"{TEXT}line-break": "\n"}.get(element.tag, element.text or "")
    return own + "".join(_text(child) + (child.tail or "") for child in element)
