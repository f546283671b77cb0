"""Turns bytes into text. Every file of a person's or an agent's is decoded here."""

import codecs
import re
from dataclasses import dataclass
from itertools import islice

from coordination.rules.text import quote, with_lf

# What editors and spreadsheets save. Each rarer candidate would take some short Western texts for its own.
LIKE_WESTERN = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "big5hkscs")
CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(*LIKE_WESTERN, "cp932", "euc_jis_2004", "cp949", "gb18030"),
)
SURE = 0.8  # chardet's confidence: a mark, a declaration or valid UTF-8 gives at least this
HUNCH = 0.05  # below this, it takes columns of Spanish or Italian names for Czech, Greek or Russian


class NotText(ValueError):
    """The bytes are not text in the encoding that was given or detected."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Decoded:
    text: str  # with its own line ends, and no byte-order mark
    encoding: str
    sure: bool = True
    big_endian: bool = False  # of a file with a byte-order mark

    @property
    def plain(self) -> str:
        """The text with every line end as LF."""
        return with_lf(self.text)

    @property
    def doubt(self) -> str:
        """A sentence that lets a person check a guessed encoding, or "" if it is sure."""
        if self.sure:
            return ""
        found = islice(re.finditer(r"\w{0,20}[^\x00-\x7f]{1,20}\w{0,20}", self.text), 100)
        words = list(dict.fromkeys(quote(word[0]) for word in found))[:5]
        shown = f", which gives {', '.join(words)}" if words else ""
        return f"Not UTF-8, so its encoding was guessed: {self.encoding}{shown}."

    def encode(self, text: str) -> bytes:
        """Returns a text in this file's encoding, with its byte-order mark. May raise UnicodeEncodeError."""
        if self.big_endian:  # Python would write the machine's own order
            return f"\ufeff{text}".encode(f"{self.encoding}-be")
        return text.encode(self.encoding)


def decode(data: bytes, encoding: str | None = None, *, cut: bool = False, usual: str = "") -> Decoded:
    """Returns the text in these bytes, in the given encoding or else the detected one. Raises NotText.

    `cut` says that they are only a file's start, and so may end inside a character. `usual` is the encoding
    of such files where the bytes give too little to go by.
    """
    sure = True
    if not encoding:
        import chardet

        found = chardet.detect(
            data,
            max_bytes=len(data) + 1,
            include_encodings=CANDIDATES,
            compat_names=False,
            prefer_superset=False,
            no_match_encoding=None,
        )
        # UTF-8, unless it names another: so any letter can be added to a file that has none beyond ASCII.
        encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
        sure = encoding == "utf-8" or found["confidence"] >= SURE
        if usual and encoding in LIKE_WESTERN and found["confidence"] < HUNCH:
            encoding = usual
    try:
        text = (
            codecs.getincrementaldecoder(encoding)().decode(data, final=False)
            if cut
            else data.decode(encoding)
        )
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise NotText(f"The byte 0x{data[error.start]:02X} is not {encoding} text.", line) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise NotText("This is not text: it holds a NUL character.", line)
    big_endian = encoding in ("utf-16", "utf-32") and data.startswith((codecs.BOM_BE, codecs.BOM_UTF32_BE))
    return Decoded(text.lstrip("\ufeff"), encoding, sure, big_endian)
