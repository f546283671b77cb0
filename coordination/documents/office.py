"""Turns Word, PowerPoint and Excel files, and their OpenDocument kin, into Markdown."""

import re
import zipfile
from io import BytesIO
from xml.etree import ElementTree

import anydoc

from coordination.documents.kinds import LOCKED, TOO_LARGE, UNKNOWN, Document, Page, Unreadable

MARGINS = re.compile(r"word/(header|footer)\d*\.xml")
TEXTS = re.compile(r"word/\w+\.xml|ppt/(slides|notesSlides)/\w+\.xml|xl/sharedStrings\.xml")
HYPHEN = re.compile(rb"<(\w+:|)noBreakHyphen\s*/>")
RAISED = re.compile(rb'vertAlign (\w+:)?val="superscript"| baseline="[1-9]')
RUN = re.compile(rb"<(\w+:|)r[ >](?:(?!</?\1r[ >]).)*+", re.S)  # up to its end, or to a run within it
FIRST_DIGIT = re.compile(rb"<(\w+:)?t( [^<>]*)?>(?=[-+]?\d)")


def read(data: bytes, suffix: str) -> Document:
    # A file that is encrypted or cut short does not say what it is.
    if not (form := anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix)):
        raise Unreadable(UNKNOWN)
    try:
        pictures = sum(each.media_type.startswith("image/") for each in anydoc.to_document(data, form).assets)
        if form in ("docx", "pptx", "xlsx") and data.startswith(b"PK"):
            data = _spelled_out(data)
        text = anydoc.to_markdown_bytes(data, form, ocr="reject")  # the other choice uploads the file
    except anydoc.EncryptedError:
        raise Unreadable(LOCKED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable(TOO_LARGE) from None
    if pictures and not text.strip():
        raise Unreadable("holds pictures and no text. Save it as PDF.")
    if form == "docx" and (margins := _margins(data)):
        text += f"\nIn the header and footer:\n\n{margins}\n"
    return Document("office", (Page(text),), pictures=pictures)


def _spelled_out(data: bytes) -> bytes:
    """Returns the file with its non-breaking hyphens as text, and a ^ before each raised number.

    anydoc drops the first and lowers the second, so 10-15 would be 1015, and 500 with a note's mark 5001.
    """
    with zipfile.ZipFile(BytesIO(data)) as archive:
        changed = {}
        for name in filter(TEXTS.fullmatch, archive.namelist()):
            if HYPHEN.search(part := archive.read(name)) or RAISED.search(part):
                changed[name] = RUN.sub(_marked, HYPHEN.sub(rb"<\1t>-</\1t>", part))
        if not changed:
            return data
        with zipfile.ZipFile(copy := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
            for name in dict.fromkeys(archive.namelist()):
                target.writestr(name, changed.get(name) or archive.read(name))
    return copy.getvalue()


def _marked(run: re.Match[bytes]) -> bytes:
    return FIRST_DIGIT.sub(rb"\g<0>^", run[0], count=1) if RAISED.search(run[0]) else run[0]


def _margins(data: bytes) -> str:
    """Returns the headers and footers, which anydoc leaves out. A letter's sender often stands only there."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        parts = [archive.read(name) for name in archive.namelist() if MARGINS.fullmatch(name)]
    paragraphs = (each for part in parts for each in ElementTree.fromstring(part).iterfind(".//{*}p"))
    lines = ("".join(map(_characters, each.iterfind(".//{*}r/*"))).strip() for each in paragraphs)
    return "\n".join(dict.fromkeys(filter(None, lines)))


def _characters(element: ElementTree.Element) -> str:
    return {"t": element.text or "", "tab": " ", "br": " "}.get(element.tag.rpartition("}")[2], "")
