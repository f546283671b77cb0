"""Has documents read and drawn in isolation, and remembers the last few."""

import threading
from collections.abc import Callable
from typing import TypeVar

from cachetools import LRUCache, cached

from coordination.documents import parsing
from coordination.documents.kinds import SUFFIXES, TOO_LARGE, Document, Unreadable, kind_of, suffix
from coordination.isolation import GaveUp, isolated
from coordination.rules.files import digest
from coordination.rules.limits import KB, MB

SECONDS = 30  # of processor time, for one file or one picture
SIDE = 2000  # pixels: the most that Anthropic takes in a request with many images

T = TypeVar("T")


def read(path: str, data: bytes) -> Document | None:
    """Returns what a document or an image holds, or None for any other file. Raises Unreadable."""
    if kind_of(path, data):
        if isinstance(found := _read(path, data), str):
            raise Unreadable(found)
        return found
    if suffix(path) in SUFFIXES:  # such as an error page that was saved in place of a download
        cause = "is not what its name says" if data else "is empty"
        raise Unreadable(f"{cause}. Save or download it again.")
    return None


def read_html(html: str) -> Document:
    """Returns a web page as Markdown, without its scripts, styles and images. Raises Unreadable."""
    return _isolated(parsing.read_html, html)


def picture(path: str, data: bytes, number: int) -> bytes:
    """Returns a page of a PDF or an image, counted from 0, as a PNG or JPEG. Raises Unreadable."""
    return _isolated(parsing.picture, kind_of(path, data), data, number, SIDE)


@cached(  # the agent, both runs of the checks, the flags and the pages all ask for the same file
    LRUCache(32 * MB, getsizeof=lambda found: KB + len(getattr(found, "text", ""))),
    key=lambda path, data: (suffix(path), digest(data)),
    lock=threading.Lock(),
)
def _read(path: str, data: bytes) -> Document | str:
    """Returns the document, or why it cannot be read."""
    try:
        return _isolated(parsing.read, kind_of(path, data), data, suffix(path))
    except Unreadable as error:
        return str(error)


def _isolated(function: Callable[..., T], *arguments: object) -> T:
    try:
        return isolated(SECONDS, function, *arguments)
    except GaveUp:
        raise Unreadable(TOO_LARGE) from None
