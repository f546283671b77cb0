"""Reads the tables of a web page, as spreadsheets save one. Many programs call such a file .xls."""

import re
from collections.abc import Iterator

import nh3
from bs4 import BeautifulSoup, Tag

from coordination.plans.errors import BadLine
from coordination.plans.formats.workbooks.sheets import COLUMNS, SAVE, Sheet

HIDDEN = re.compile(r"display:\s*none")


def read(text: str) -> Iterator[Sheet]:
    """Yields a sheet for each table, named by its number."""
    tidy = nh3.clean(  # which closes the open tags as a browser would
        re.sub(r"[ \t\n]+", " ", text),
        tags={"table", "tr", "td", "th", "br"},
        clean_content_tags={"script", "style", "comment"},
        attributes={"*": {"rowspan", "colspan", "hidden", "style"}},
    )
    if "<table" not in tidy:
        raise BadLine(f"This file holds no table that can be read. {SAVE}")
    page = BeautifulSoup(tidy.replace("<br>", "\n"), "html.parser", preserve_whitespace_tags={"td", "th"})
    for number, table in enumerate(page.find_all("table", recursive=False), 1):
        sheet = Sheet(str(number), not _is_hidden(table))
        _read_rows(sheet, table)
        yield sheet


def _read_rows(sheet: Sheet, table: Tag) -> None:
    taken: dict[int, int] = {}  # by column, the last row that a cell covers
    for number, row in enumerate(table.find_all("tr", recursive=False), 1):
        if _is_hidden(row):
            sheet.hidden_rows.add(number)
        column = 0
        for cell in row.find_all(["td", "th"], recursive=False):
            while taken.get(column, 0) >= number:
                column += 1
            height, width = _span(cell, "rowspan"), min(_span(cell, "colspan"), COLUMNS)
            taken |= dict.fromkeys(range(column, column + width), number + height - 1)
            sheet.merge(number, column, height, width)
            if (text := re.sub(" *\n *", "\n", cell.get_text().strip(" "))).strip():
                sheet.put(number, column, text)


def _span(cell: Tag, name: str) -> int:
    return max(int(str(cell.get(name) or 1)), 1)


def _is_hidden(tag: Tag) -> bool:
    return tag.has_attr("hidden") or bool(HIDDEN.search(str(tag.get("style"))))
