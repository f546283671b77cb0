"""Turns Word, PowerPoint and Excel files, and their OpenDocument kin, into Markdown."""

import re
import zipfile
from io import BytesIO
from xml.etree import ElementTree

import anydoc

from coordination.documents.kinds import LOCKED, TOO_LARGE, UNKNOWN, Document, Page, Unreadable

MARGINS = re.compile(r"word/(header|footer)\d*\.xml")


def read(data: bytes, suffix: str) -> Document:
    # A file that is encrypted or cut short does not say what it is.
    if not (form := anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix)):
        raise Unreadable(UNKNOWN)
    try:
        text = anydoc.to_markdown_bytes(data, form, ocr="reject")  # the other choice uploads the file
        pictures = sum(each.media_type.startswith("image/") for each in anydoc.to_document(data, form).assets)
    except anydoc.EncryptedError:
        raise Unreadable(LOCKED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable(TOO_LARGE) from None
    if pictures and not text.strip():
        raise Unreadable("holds pictures and no text. Save it as PDF.")
    if form == "docx" and (margins := _margins(data)):
        text += f"\nIn the header and footer:\n\n{margins}\n"
    return Document("office", (Page(text),), pictures=pictures)


def _margins(data: bytes) -> str:
    """Returns the headers and footers, which anydoc leaves out. A letter's sender often stands only there."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        parts = [archive.read(name) for name in archive.namelist() if MARGINS.fullmatch(name)]
    paragraphs = (each for part in parts for each in ElementTree.fromstring(part).iterfind(".//{*}p"))
    lines = ("".join(map(_characters, each.iterfind(".//{*}r/*"))).strip() for each in paragraphs)
    return "\n".join(dict.fromkeys(filter(None, lines)))


def _characters(element: ElementTree.Element) -> str:
    return {"t": element.text or "", "tab": " ", "br": " "}.get(element.tag.rpartition("}")[2], "")
