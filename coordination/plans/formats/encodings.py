"""Decodes files as editors and spreadsheets save them."""

import codecs
import re

from coordination.plans.errors import BadLine
from coordination.rules.text import quote

MARKS = {  # the 32-bit marks first: one of them starts with a 16-bit one
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
WESTERN = "cp1252"

# Almost any bytes decode as cp1252. These shapes show that they were something else.
SIGNS = "¡-¬¯¶¸¹¼-¿×÷ƒ†‡ˆ‰˜‚„‹›"
NOT_WESTERN = re.compile(
    rf"""
    [À-ÿ]{{4}} | (?<![A-Za-z])[À-ÿ]{{3}}(?![A-Za-z])  # another alphabet
    | [a-zß-ÿ][À-ÖØ-ÞŠŒŽŸ]                           # a capital inside a word
    | [^\W\d_][{SIGNS}°±²³®™]+[a-zß-ÿ]               # a sign inside a word
    | [{SIGNS}][{SIGNS}À-ÿ]{{2}} | [ÂÃ][^\x00-\x7fÀ-ÿ] | â€  # characters of several bytes
    | [a-zß-ÿ][¹¯¸ˆ˜ƒ‚„¤¥§¨] | [a-z][”“][a-z] | [ƒˆ˜][A-Za-z] | [ŠŒŽŸ](?![A-Za-z])
    """,
    re.VERBOSE,
)


def decode(data: bytes, encoding: str | None = None, *, advice: str) -> tuple[str, str]:
    """Returns the text, with plain line ends, and its encoding. `advice` ends the message of a refusal."""
    chosen = encoding or _detect(data)
    try:
        text = data.decode(chosen)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(chosen, "replace").count("\n") + 1
        wanted = "UTF-8" if chosen == WESTERN and not encoding else chosen
        raise BadLine(f"The byte 0x{data[error.start]:02X} is not {wanted} text. {advice}", line) from None
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadLine(f"This is not text: it holds a NUL character. {advice}", line)
    if not encoding and chosen == WESTERN and (odd := NOT_WESTERN.search(text)):
        line = text.count("\n", 0, odd.start()) + 1
        shown = quote(text[max(odd.start() - 8, 0) : odd.end() + 8])
        raise BadLine(f"This is not UTF-8, and as Western text it would read {shown}. {advice}", line)
    return text, chosen


def _detect(data: bytes) -> str:
    for mark, encoding in MARKS.items():
        if data.startswith(mark):
            return encoding
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if max(even, odd) > len(data[:400]) / 8 > min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    try:
        data.decode()
    except UnicodeDecodeError:
        return WESTERN
    return "utf-8"
