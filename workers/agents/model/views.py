"""Decides in which form a file goes to a model: as it is, as text, or as pictures of its pages."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coordination import documents
from coordination.documents import Document, Unreadable
from coordination.documents.kinds import HTML, UNKNOWN, suffix
from coordination.errors import Refused
from coordination.rules.decoding import NotText, decode
from coordination.rules.limits import MB
from coordination.rules.text import counted

# For one request. Anthropic takes 100 pages or images, and 32 MB after base64 has added a third.
PAGES = 100
BYTES = 20 * MB


class Attachment(NamedTuple):
    label: str
    data: bytes
    pages: int = 1

    @property
    def media_type(self) -> str:
        return {b"\x89P": "image/png", b"\xff\xd8": "image/jpeg"}.get(self.data[:2], "application/pdf")


@dataclass(frozen=True)
class View:
    """A file as a model gets it: a text, and attachments that belong at places in that text."""

    path: str
    data: bytes
    text: str
    pictures: dict[int, int] = field(default_factory=dict)  # page numbers from 0, by their place in the text
    whole: int = 0  # the pages of a PDF that goes as it is

    def pages(self, start: int, end: int | None) -> int:
        """Counts the pages that belong to this part of the text, without drawing them."""
        places = range(len(self.text))[start:end]
        return self.whole * (0 in places) + sum(place in places for place in self.pictures)

    def attachments(self, start: int, end: int | None) -> list[Attachment]:
        """Returns those that belong to this part of the text."""
        places = range(len(self.text))[start:end]
        if self.whole:
            return [Attachment(self.path, self.data, self.whole)] if 0 in places else []
        try:
            return [
                Attachment(f"{self.path}, page {page + 1}", documents.picture(self.path, self.data, page))
                for place, page in self.pictures.items()
                if place in places
            ]
        except Unreadable as error:
            raise Refused(f"{self.path} {error}") from None


def view(path: str, data: bytes, as_text: Collection[str], attached: Sequence[Attachment] = ()) -> View:
    """Returns a file's view, or refuses a file that no model could use.

    A PDF goes as it is only if it fits into the request beside what is `attached` already.
    """
    try:
        if not (document := documents.read(path, data)):
            text = decode(data).plain
            if "html" not in as_text or suffix(path) not in HTML:
                return View(path, data, text)
            document = documents.read_html(text)
    except NotText:
        raise Refused(f"{path} {UNKNOWN}") from None
    except Unreadable as error:
        raise Refused(f"{path} {error}") from None
    if not (document.text.strip() or document.scans):
        raise Refused(f"{path} is blank: it has no text and no picture.")
    pages, size = amount(attached)
    fits = pages + len(document.pages) <= PAGES and size + len(data) <= BYTES
    if document.kind == "pdf" and fits and not document.restricted and "pdf" not in as_text:
        return View(path, data, "[This PDF is attached.]", whole=len(document.pages))
    return View(path, data, *_spelled_out(document))


def _spelled_out(document: Document) -> tuple[str, dict[int, int]]:
    """Returns a document's text, and where in it the pictures of its scanned pages belong."""
    if document.kind in ("office", "html"):
        left_out = f"\n[This text leaves out {counted(document.pictures, 'picture')}.]"
        return document.text + left_out * bool(document.pictures), {}
    text, pictures = "", {}
    for number, page in enumerate(document.pages):
        if page.scanned:
            pictures[len(text)] = number
        attached = ", attached as an image" * page.scanned
        text += f"[Page {number + 1} of {len(document.pages)}{attached}]\n{page.text}".rstrip() + "\n\n"
    return text.rstrip(), pictures


def amount(attached: Sequence[Attachment]) -> tuple[int, int]:
    """Returns their pages and their bytes."""
    return sum(each.pages for each in attached), sum(len(each.data) for each in attached)


def check_amount(pages: int, size: int = 0) -> None:
    """Refuses more pages and images than one request can hold."""
    if pages > PAGES or size > BYTES:
        found = f"{pages:,} pages and images" if pages > PAGES else f"{size / MB:.1f} MB of pages and images"
        raise Refused(
            f"That makes {found}, and a model can be shown {PAGES}, or {BYTES // MB} MB, for one order. "
            "Split the work into smaller orders."
        )
