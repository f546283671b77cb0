"""Gives an edited text back in the form that its file had: encoding, byte-order mark and line ends."""

import re
from collections import Counter
from itertools import takewhile

from coordination.errors import Refused
from coordination.rules.decoding import NotText, decode
from coordination.rules.text import quote

LINE_END = re.compile(r"\r\n|\r|\n")


class DoesNotFit(Refused):
    """The file's encoding lacks a character. Whoever catches this says what can be done about it."""


def rewritten(path: str, old: bytes, text: str) -> bytes:
    """Returns the bytes that replace `old`. Raises DoesNotFit."""
    if not old:
        return text.encode()
    try:
        before = decode(old)
    except NotText:
        return text.encode()
    body = _with_line_ends(text, before.text) if "\r" in before.text else text
    try:
        return before.encode(body if before.encoding == "utf-8" else body.removeprefix("\ufeff"))
    except UnicodeEncodeError as error:
        character, line = error.object[error.start], len(LINE_END.findall(error.object, 0, error.start)) + 1
        raise DoesNotFit(
            f"{path} is saved in the encoding {before.encoding}, "
            f"which has no {quote(character)} (line {line:,})."
        ) from None


def _with_line_ends(text: str, old: str) -> str:
    """Ends each line as the old text did. In a mixed file, only new lines get the commonest end."""
    ends, (*lines, rest) = LINE_END.findall(old), LINE_END.split(text)
    before = LINE_END.split(old)[:-1]
    known, usual = dict(zip(before, ends, strict=True)), Counter(ends).most_common(1)[0][0]
    chosen = [known.get(line, usual) for line in lines]
    same_start, same_end = _alike(before, lines), _alike(before[::-1], lines[::-1])  # lines can repeat
    chosen[len(lines) - same_end :] = ends[len(ends) - same_end :]
    chosen[:same_start] = ends[:same_start]
    return "".join(line + end for line, end in zip(lines, chosen, strict=True)) + rest


def _alike(one: list[str], other: list[str]) -> int:
    """Returns how many lines both start with."""
    return sum(takewhile(bool, (a == b for a, b in zip(one, other, strict=False))))
