"""Tells documents and images from other files, and says what one holds."""

import re
from dataclasses import dataclass
from posixpath import splitext
from typing import Literal, NamedTuple

Kind = Literal["pdf", "image", "office", "html"]

SIGNATURES: dict[Kind, re.Pattern[bytes]] = {
    "pdf": re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-\d"),
    "image": re.compile(
        rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM....\0\0\0\0|....ftypavif",
        re.S,
    ),
    "office": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),  # containers, which other programs use too
}
# Not .doc and .xls: many programs give those names to RTF, HTML or CSV, which are read as the text they are.
SUFFIXES = {".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".docx", ".pptx", ".xlsx"}
HTML = {".html", ".htm", ".xhtml"}

DAMAGED = "is damaged, or was cut short. Save or download it again."
LOCKED = "is protected by a password. Save a copy without one."
TOO_LARGE = "is too large or too intricate to read. Split it, or save it again."
UNKNOWN = "is neither text nor a document that can be read. Save it as PDF, PNG, JPEG or text."


class Unreadable(Exception):
    """Its text follows the file's path in a sentence, and says what to do."""


class Page(NamedTuple):
    text: str
    scanned: bool = False  # it shows more than its text says, so it must be looked at


@dataclass(frozen=True)
class Document:
    kind: Kind
    pages: tuple[Page, ...]  # an office file or a web page is one page
    restricted: bool = False  # a PDF that opens without a password but is encrypted, which providers refuse
    pictures: int = 0  # within an office file. Its text leaves them out.

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages if page.text)

    @property
    def scans(self) -> int:
        return sum(page.scanned for page in self.pages)


def suffix(path: str) -> str:
    return splitext(path)[1].lower()


def kind_of(path: str, data: bytes) -> Kind | None:
    """Returns what a file's first bytes say that it is. HTML counts as text."""
    if suffix(path) == ".pdf" and b"%PDF-" in data[:1024]:  # viewers pass over what a server put before it
        return "pdf"
    return next((kind for kind, signature in SIGNATURES.items() if signature.match(data)), None)
