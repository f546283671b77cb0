"""Splits text into words and scripts, in any language."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

import regex

from coordination.screening import parts

EXCERPT = 30_000  # characters from each end of a huge text, which are enough to tell its language
LETTER = regex.compile(r"[\p{L}\p{M}\p{N}]")
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
ACCENTS = re.compile(r"[\u0300-\u036f]+")
WIDE = re.compile(r"[^\0-\u2fff]")
NOT_WORDING = re.compile(
    rf"{parts.URL.pattern}|`[^`\n]{{1,200}}`|<[a-zA-Z/][^<>]{{0,300}}>|\]\([^\s()]++|@\w++|#\w++|\$\w++"
    r"|\{[^{}\n]{0,80}\}|%(?:\(\w++\))?[a-z]|--\w[\w-]*+",
    re.A,
)
WEIGHTS = {"Chinese": 3.0, "Japanese": 1.5, "Hangul": 2.2}  # letters of English that one character stands for
SCRIPTS = {"Cjk": "Chinese", "Hiragana": "Japanese", "Katakana": "Japanese", "Katakana-Hiragana": "Japanese"}
STYLES = {
    "Fullwidth",
    "Halfwidth",
    "Modifier",
    "Mathematical",
    "Masculine",
    "Feminine",
    "Micro",
    "Ideographic",
}


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves only spaces between words, quicker than a pattern."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        spaced = f" {character} " if UNSPACED.match(character) else character
        return self.setdefault(code, spaced if LETTER.match(character) else " ")


SPACING = _Spacing()


def words(text: str) -> list[str]:
    """Returns the words in lower case. In a script without spaces, each character is one."""
    return text.lower().translate(SPACING).split()


def wording(text: str) -> list[str]:
    """Returns the words that belong to a language: not code, addresses, tags, handles or numbers."""
    text = excerpt(parts.without_icu(parts.prose(text)))
    return [word for word in words(NOT_WORDING.sub(" ", text)) if not word.isdigit()]


def excerpt(text: str) -> str:
    return text if len(text) <= 2 * EXCERPT else f"{text[:EXCERPT]}\n{text[-EXCERPT:]}"


def size(text: str) -> int:
    """Returns a length that is about the same in every script, and whatever the indentation."""
    plain = sum(len(" ".join(text[at : at + EXCERPT].split())) for at in range(0, len(text), EXCERPT))
    if text.isascii() or not WIDE.search(text):
        return plain
    return plain + round(sum(count * (WEIGHTS.get(name, 1) - 1) for name, count in scripts(text).items()))


def scripts(text: str) -> Counter[str]:
    """Counts the letters of each script."""
    counts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if name := _script(character):
            counts[name] += count
    return counts


def folded(text: str) -> str:
    """Returns a text's letters and digits alone, without case or accents."""
    if not text.isascii():
        text = ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return "".join(words(text))


@lru_cache(maxsize=20_000)
def _script(character: str) -> str:
    if not character.isalpha():
        return ""
    name = unicodedata.name(character, "").partition(" ")[0].title()
    return "" if name in STYLES else SCRIPTS.get(name, name)
