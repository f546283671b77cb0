"""Picks the library for a kind of document. This runs in an isolated process, which imports it on demand."""

from collections.abc import Iterator
from contextlib import contextmanager

from coordination.documents.kinds import DAMAGED, TOO_LARGE, Document, Kind, Page, Unreadable
from coordination.rules.limits import MB

CHARACTERS = 8 * MB


def read(kind: Kind, data: bytes, suffix: str) -> Document:
    from coordination.documents import images, office, pdfs

    with _explained():
        if kind == "office":
            document = office.read(data, suffix)
        else:
            document = pdfs.read(data) if kind == "pdf" else images.read(data)
    if len(document.text) > CHARACTERS:
        raise Unreadable(TOO_LARGE)
    return document


def read_html(html: str) -> Document:
    from markdownify import markdownify

    with _explained():
        text = markdownify(html, heading_style="ATX", strip=["img"], escape_underscores=False)
    return Document("html", (Page(text.strip()),))


def picture(kind: Kind, data: bytes, number: int, side: int) -> bytes:
    from coordination.documents import images, pdfs

    with _explained():
        if kind == "pdf":
            return images.jpeg(pdfs.draw(data, number, side))
        return images.picture(data, number, side)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except (MemoryError, RecursionError):
        raise Unreadable(TOO_LARGE) from None
    except Exception:  # the libraries let through whatever a damaged part provokes
        raise Unreadable(DAMAGED) from None
