"""Reads the tables of a web page, as spreadsheets save one. Many programs call such a file .xls."""

import email
import email.policy
import re
from collections.abc import Iterator
from html.parser import HTMLParser

from coordination.plans.errors import BadLine
from coordination.plans.formats.workbooks.sheets import COLUMNS, SAVE, Sheet

HIDDEN = re.compile(r"display:\s*none")
SPACES = re.compile(r"[ \t\n]+")


def read(text: str) -> Iterator[Sheet]:
    """Yields a sheet for each table, named by its number."""
    parser = Tables()
    parser.feed(text)
    parser.end_cell()
    if not parser.sheets:
        raise BadLine(f"This file holds no table that can be read. {SAVE}")
    yield from parser.sheets


def read_archive(text: str) -> Iterator[Sheet]:
    """Yields the tables of Excel's "Single File Web Page"."""
    message = email.message_from_string(text, policy=email.policy.default)
    return read(
        "".join(part.get_content() for part in message.walk() if part.get_content_type() == "text/html")
    )


class Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.sheets: list[Sheet] = []
        self.row = self.column = self.depth = 0
        self.taken: dict[int, int] = {}  # by column, the last row that a cell from above covers
        self.cell: list[str] | None = None
        self.unseen = ""  # the tag that is open and shows nothing

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        hidden = "hidden" in given or bool(HIDDEN.search(given.get("style", "")))
        if tag in ("script", "style", "comment"):
            self.unseen = tag
        elif tag == "br" and self.cell is not None:
            self.cell.append("\n")
        elif tag == "table":
            self.depth += 1
            if self.depth == 1:
                self.sheets.append(Sheet(str(len(self.sheets) + 1), not hidden))
                self.row, self.taken = 0, {}
        elif tag == "tr" and self.depth == 1:
            self.end_cell()
            self.row, self.column = self.row + 1, 0
            if hidden:
                self.sheets[-1].hidden_rows.add(self.row)
        elif tag in ("td", "th") and self.depth == 1:
            self._start_cell(int(given.get("rowspan") or 1), min(int(given.get("colspan") or 1), COLUMNS))

    def handle_endtag(self, tag: str) -> None:
        if tag == self.unseen:
            self.unseen = ""
        if tag in ("td", "th", "table") and self.depth == 1:
            self.end_cell()
        if tag == "table" and self.depth:
            self.depth -= 1

    def handle_data(self, data: str) -> None:
        if self.cell is not None and not self.unseen:
            self.cell.append(SPACES.sub(" ", data))

    def end_cell(self) -> None:
        if self.cell is not None:
            text = "\n".join(line.strip(" ") for line in "".join(self.cell).split("\n"))
            self.sheets[-1].put(self.row, self.column, text if text.strip() else "")
            self.cell = None

    def _start_cell(self, height: int, width: int) -> None:
        self.end_cell()
        self.row, self.cell = self.row or 1, []
        while self.taken.get(self.column, 0) >= self.row:
            self.column += 1
        self.taken |= dict.fromkeys(
            range(self.column, self.column + max(width, 1)), self.row + max(height, 1) - 1
        )
        self.sheets[-1].merge(self.row, self.column, height, width)
