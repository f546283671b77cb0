"""Reads xlsx, xlsm and their templates with openpyxl."""

import io
import posixpath
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import ZipFile

import openpyxl
from openpyxl.utils import coordinate_to_tuple

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS
from coordination.plans.formats.workbooks.sheets import LAST_ROW, Sheet, Wanted
from coordination.plans.formats.workbooks.values import cell_text
from coordination.rules.areas import Area

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
STRICT = {  # "Strict Open XML" has the same cells under other namespaces
    b"purl.oclc.org/ooxml/spreadsheetml/main": b"schemas.openxmlformats.org/spreadsheetml/2006/main",
    b"purl.oclc.org/ooxml/officeDocument/": b"schemas.openxmlformats.org/officeDocument/2006/",
}


def read(data: bytes, archive: ZipFile, wanted: Wanted) -> Iterator[Sheet]:
    if "_rels/.rels" in archive.namelist() and b"purl.oclc.org/ooxml/officeDocument/" in archive.read(
        "_rels/.rels"
    ):
        data = _transitional(archive)
        archive = ZipFile(io.BytesIO(data))
    parts = _sheet_parts(archive)
    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
        for source in book.worksheets:
            if wanted(sheet := Sheet(source.title, source.sheet_state == "visible")):
                _read_cells(sheet, source)
                with archive.open(parts[sheet.name]) as part:
                    _read_layout(sheet, part)
            yield sheet


def related(archive: ZipFile, part: str) -> dict[str, str]:
    """Returns the paths of the parts that this one refers to, by their ids."""
    folder, name = posixpath.split(part)
    links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    return {
        link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        for link in links
    }


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    """Returns the path of each sheet's XML, by the sheet's name."""
    types = ElementTree.fromstring(archive.read("[Content_Types].xml"))
    mains = (each.get("PartName") for each in types if each.get("ContentType", "").endswith(".main+xml"))
    book = (next(mains, None) or "xl/workbook.xml").lstrip("/")
    paths, sheets = related(archive, book), ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet")
    return {sheet.attrib["name"]: paths.get(sheet.get(RELATION, ""), "") for sheet in sheets}


def _transitional(archive: ZipFile) -> bytes:
    with ZipFile(stream := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            part = archive.read(name)
            for strict, usual in STRICT.items():
                part = part.replace(b'="http://' + strict, b'="http://' + usual)
            copy.writestr(name, part)
    return stream.getvalue()


def _read_cells(sheet: Sheet, source: Any) -> None:
    source.reset_dimensions()  # some programs state a size that leaves rows out
    count = 0
    for number, row in enumerate(source.iter_rows(), 1):
        if (count := count + len(row)) > CELLS or number > LAST_ROW:
            raise BadLine(TOO_MANY_CELLS, number)
        for column, cell in enumerate(row):
            if cell.value is not None:
                style = cell.number_format if cell.data_type == "n" else ""
                sheet.put(number, column, cell_text(cell.value, style or ""))


def _read_layout(sheet: Sheet, part: IO[bytes]) -> None:
    """Reads what openpyxl leaves out when it streams: merged and hidden cells, and uncomputed formulas."""
    number = 0
    for _, element in ElementTree.iterparse(part):
        if element.tag == f"{MAIN}row":
            number = int(float(element.get("r", number + 1)))
            if _is_hidden(element, "ht"):
                sheet.hidden_rows.add(number)
            for index, cell in enumerate(element):
                if (
                    cell.find(f"{MAIN}f") is not None
                    and cell.get("t") not in ("str", "inlineStr")
                    and not cell.findtext(f"{MAIN}v")
                ):
                    place = cell.get("r")
                    sheet.uncomputed.append((number, coordinate_to_tuple(place)[1] - 1 if place else index))
            element.clear()
        elif element.tag == f"{MAIN}col" and _is_hidden(element, "width"):
            sheet.hide_columns(int(element.attrib["min"]) - 1, int(element.attrib["max"]) - 1)
        elif element.tag == f"{MAIN}mergeCell" and ":" in element.attrib["ref"]:
            sheet.merged.append(Area.parse(element.attrib["ref"]))


def _is_hidden(element: ElementTree.Element, size: str) -> bool:
    return element.get("hidden") in ("1", "true") or element.get(size) == "0"
