"""Renders a stored file, or a change to one, in the views that suit it.

Only a file's start is ever loaded.
"""

import codecs
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html
from django.utils.safestring import SafeString

from coordination.db import store
from coordination.rules.files import Change
from coordination.rules.limits import KB, MB
from dashboard.pages.rendering import text
from dashboard.pages.rendering.diffs import diff
from dashboard.pages.rendering.links import download

SHOWN = 48 * KB
COMPARED = MB
LARGEST_IMAGE = 8 * MB

# No SVG: it can hold script, so it is shown as its source.
IMAGES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


class View(NamedTuple):
    name: str
    html: SafeString


@dataclass
class Shown:
    path: str
    url: str = ""
    tag: str = ""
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
    elif (content := _decoded(data[:SHOWN], whole=size <= SHOWN)) is None:
        shown.remarks = [f"A binary file of {filesizeformat(size)}. Download it to look inside."]
    else:
        shown.views += _views(path, content)
        if size > SHOWN:
            shown.remarks.append(f"This is the first {SHOWN // KB} KB of {filesizeformat(size)}.")
        if "\ufffd" in content:
            shown.remarks.append(
                "Bytes that are not UTF-8 show as \ufffd. The download has them as they are."
            )
    return shown


def changed(change: Change) -> Shown:
    """Returns the views of a changed file. A file that was there before opens on its diff."""
    if change.after is None:
        return Shown(change.path, tag="deleted", remarks=["This file is deleted."])
    shown = stored(change.path, change.after)
    shown.tag = "new" if change.before is None else "changed"
    if change.before and (changes := compared(change.before, change.after)):
        shown.views.insert(0, changes)
    return shown


def compared(before: str, after: str) -> View | None:
    """Returns the diff of two stored files, or None if either is binary or too large."""
    if max(store.sizes([before, after]).values(), default=0) > COMPARED:
        return None
    old, new = _decoded(store.read(before)), _decoded(store.read(after))
    return None if old is None or new is None else View("Changes", diff(old, new))


def _decoded(data: bytes, *, whole: bool = True) -> str | None:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if image_type(data) or (b"\0" in data and not wide):
        return None
    decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")(errors="replace")
    return decoder.decode(data, final=whole)  # a cut may fall inside a character


@lru_cache(maxsize=32)  # highlighting is slow, and a live page asks for the same files again and again
def _views(path: str, content: str) -> list[View]:
    source = View("Source", text.code(content, path))
    if path.lower().endswith((".md", ".markdown")) and (prose := text.markdown(content)):
        return [View("Rendered", prose), source]
    if path.lower().endswith(".json") and (fields := text.fields(content)):
        return [View("Fields", fields), source]
    return [source]
