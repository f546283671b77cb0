"""Counts words, also in the scripts that put no spaces between them."""

import re

import regex

BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}ー"  # each is a word, as word processors count
BY_LENGTH = (
    r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"  # an estimate, since only a dictionary could tell
)
SCRIPTS = BY_CHARACTER + BY_LENGTH
UNSPACED = regex.compile(rf"[[{SCRIPTS}]&&\p{{L}}]", regex.V1)
WORD = regex.compile(
    rf"""
    [[{BY_CHARACTER}]&&[\p{{L}}\p{{N}}]]
    | (?:[[{BY_LENGTH}]&&[\p{{L}}\p{{N}}]]\p{{M}}*){{1,3}}
    | [[\p{{L}}\p{{N}}]--[{SCRIPTS}]] [^\s{SCRIPTS}\u3000-\u303f，！？：；]*  # of another script
    """,
    regex.V1 | regex.X,
)
PIECE = re.compile(r".{1,65536}\S*", re.DOTALL)  # the words of a 64 MB file, all at once, take a gigabyte


def count_words(text: str) -> int:
    """Returns the number of words: what stands between spaces, unless its script has none."""
    return sum(_count(piece[0]) for piece in PIECE.finditer(text))


def is_unspaced(text: str) -> bool:
    """Returns whether the text has a letter of a script without spaces."""
    return not text.isascii() and bool(UNSPACED.search(text))


def _count(text: str) -> int:
    if not is_unspaced(text):
        return len(text.split())
    return sum(WORD.subn("", run)[1] if is_unspaced(run) else 1 for run in text.split())
