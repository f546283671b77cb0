"""Renders a stored file, or a change to one, in the views that suit it.

Of a text, only the start is loaded. A document's pages come as pictures, so the browser runs nothing in it.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from coordination import documents
from coordination.db import store
from coordination.rules.decoding import Decoded, NotText, decode
from coordination.rules.files import Change
from coordination.rules.limits import KB, MB
from coordination.rules.text import counted
from dashboard.pages.rendering import text
from dashboard.pages.rendering.diffs import diff
from dashboard.pages.rendering.links import download, page

SHOWN = 48 * KB
COMPARED = MB
LARGEST_IMAGE = 8 * MB
PAGES = 50

# No SVG: it can hold script, so it is shown as its source.
IMAGES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


class View(NamedTuple):
    name: str
    html: SafeString


@dataclass
class Shown:
    path: str
    url: str = ""
    views: list[View] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def image_type(data: bytes) -> str | None:
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((f"image/{kind}" for magic, kind in IMAGES.items() if data.startswith(magic)), None)


def stored(path: str, digest: str) -> Shown:
    shown = Shown(path, download(digest, path))
    data = store.head(digest, SHOWN + 1)
    size = len(data) if len(data) <= SHOWN else store.sizes([digest])[digest]
    if image_type(data) and size <= LARGEST_IMAGE:
        shown.views = [View("Image", format_html('<img src="{}" alt="{}">', shown.url, path))]
    elif not data:
        shown.remarks = ["This file is empty."]
    elif documents.kind_of(path, data):
        views, remarks = _document(path, digest)
        shown.views, shown.remarks = [*views], [*remarks]
    elif (decoded := _decoded(data[:SHOWN], cut=size > SHOWN)) is None:
        shown.remarks = [f"A binary file of {filesizeformat(size)}. Download it to look inside."]
    else:
        shown.views += _views(path, decoded.plain)
        if size > SHOWN:
            shown.remarks.append(f"This is the first {SHOWN // KB} KB of {filesizeformat(size)}.")
        if decoded.doubt:
            shown.remarks.append(decoded.doubt)
    return shown


@lru_cache(maxsize=32)
def _document(path: str, digest: str) -> tuple[list[View], list[str]]:
    """Returns a document's views, and the remarks under them."""
    try:
        document = documents.read(path, store.read(digest))
    except documents.Unreadable as error:
        return [], [f"This file {error}"]
    assert document
    views, remarks, count, words = [], [], len(document.pages), document.text[:SHOWN]
    if document.kind == "office":
        views.append(View("Text", text.markdown(words) or text.code(words, "")))
        if document.pictures:
            remarks.append(f"This text leaves out {counted(document.pictures, 'picture')}.")
    else:
        sheet = (
            '<a href="{0}" target="_blank" rel="noopener">'
            '<img src="{0}" alt="Page {1} of {2}" loading="lazy"></a>'
        )
        sheets = ((page(digest, path, number), number, path) for number in range(1, min(count, PAGES) + 1))
        html = format_html('<div class="pages">{}</div>', format_html_join("", sheet, sheets))
        views += [View("Pages", html), *([View("Text", text.code(words, ""))] if words else [])]
        if count > 1:
            remarks.append(f"{count:,} pages." + f" These are the first {PAGES}." * (count > PAGES))
    if len(document.text) > SHOWN:
        remarks.append(f"The text is cut after {SHOWN:,} characters.")
    return views, remarks


def changed(change: Change) -> Shown:
    """Returns the views of a changed file. A file that was there before opens on its diff."""
    if change.after is None:
        return Shown(change.path, remarks=["This file is deleted."])
    if change.link:
        shown = Shown(change.path, remarks=[f"This is a symbolic link to {change.link}."])
    else:
        shown = stored(change.path, change.after)
    if change.before and (changes := compared(change.before, change.after)):
        shown.views.insert(0, changes)
    return shown


def compared(before: str, after: str) -> View | None:
    """Returns the diff of two stored files, or None if either is binary or too large."""
    if max(store.sizes([before, after]).values(), default=0) > COMPARED:
        return None
    old, new = _decoded(store.read(before)), _decoded(store.read(after))
    if old is None or new is None:
        return None
    if not (old.sure or new.sure):  # two guesses may differ, and would show changes that nobody made
        with suppress(NotText):
            new = decode(store.read(after), old.encoding)
    plain = new.encoding == "utf-8" and new.text.isascii() and not old.sure  # that fits the old one too
    recoded = old.encoding != new.encoding and not plain
    remark = f"The encoding changed from {old.encoding} to {new.encoding}." * recoded
    return View(
        "Changes", diff(old.text, new.text, remark.replace("utf-8-sig", "utf-8 with a byte-order mark"))
    )


def _decoded(data: bytes, *, cut: bool = False) -> Decoded | None:
    try:
        return decode(data, cut=cut)
    except NotText:
        return None


@lru_cache(maxsize=32)  # highlighting is slow, and a live page asks for the same files again and again
def _views(path: str, content: str) -> list[View]:
    source = View("Source", text.code(content, path))
    if path.lower().endswith((".md", ".markdown")) and (prose := text.markdown(content)):
        return [View("Rendered", prose), source]
    if path.lower().endswith(".json") and (fields := text.fields(content)):
        return [View("Fields", fields), source]
    return [source]
