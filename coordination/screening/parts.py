"""Finds the parts of a text that work on it should keep, and says which of them were lost.

Flags and the `keeps` check both use these, so they agree. Every pattern here takes linear time.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from coordination.screening.cases import clean

# A pattern that starts with a plain character is searched for many times faster than one that starts with ^.
FENCE = re.compile(r"\n[ \t>]*+(?:[-*+] +|\d+\. +)?(`{3,}+(?![^`\n]*+`)|~{3,}+)(.*)")
IN_URL = r"[!#-&*-;=?-Z\\^_a-z~]"
URL = re.compile(rf"https?://(?:{IN_URL}++|\({IN_URL}*+\))++")  # with brackets only in pairs
TARGETS = [
    re.compile(r"\]\(<?([^\s()<>]++)"),
    re.compile(r"\n {0,3}\[(?!\^)[^\]\n]{1,200}\]: +<?([^\s<>]*?[./#][^\s<>]*+)"),
    re.compile(r"""=(?:(?<=href=)|(?<=src=))["']([^"'\s<>]++)"""),
]
HEADING = re.compile(r"\n(?: {0,3}(#{1,6})[ \t]+(\S.*)|(\S.*+)\n(={3,}+|-{3,}+)[ \t]*+(?![^\n]))")
HTML_HEADING = re.compile(r"<[hH]([1-6])\b[^<>]{0,200}>([^<\n]{0,200})")
FRONT_MATTER = re.compile(r"---\n.{0,5000}?\n---\n", re.S)
PLACEHOLDER = re.compile(
    r"\{\{[^{}\n]{1,80}\}\}|\{%[^{}\n]{1,80}%\}|\$\{[\w.]{1,60}\}|\{[\w.]{0,60}(?:[:!][^{}\s]{1,12})?\}"
    r"|%\(\w{1,60}\)[-.\d]{0,5}[a-z]"
    r"|%(?<![\d%]%)(?:\d\$)?(?:\d?\.\d|0\d)?(?:@|(?:s|(?:ll?|z)?[diuf])(?![a-z]))",
    re.A,
)
ICU_ARGUMENT = re.compile(
    r"\{\s*+(\w{1,60})\s*+,\s*+(?:plural|selectordinal|select|number|date|time)(?=\s*+[,}])"
)
ICU_BRACE = re.compile(rf"{ICU_ARGUMENT.pattern}|[{{}}]")
NUMBER = re.compile(r"\d\d*+(?:[.,'’٫٬．，]\d++|[ \u00a0\u202f\u2009]\d{3}(?!\d))*+")
WEB_PAGE = re.compile(r"\s*+<.*?(?:<body\b|</(?:html|p|div|li|td|h[1-6])>)", re.I | re.S)
MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|<[a-z/!?][^<>]*+>", re.I | re.S)
ENTITY = re.compile(r"&#?\w{1,10};")
POSITION = re.compile(r"%\d\$")
DIGITS = re.compile(r"\d+")
MYRIADS = re.compile(r"[千万萬億亿兆만억](?:(?<=\d.)|(?<=\d .))")


def code_blocks(text: str) -> list[str]:
    """Returns the contents of the fenced code blocks."""
    return list(split(text)[1])


def links(text: str) -> list[str]:
    """Returns the addresses of the links and images, in Markdown, in HTML or bare."""
    text = prose(text)
    targets = [found for pattern in TARGETS for found in pattern.findall(f"\n{text}") if "://" not in found]
    return targets + [url.rstrip(".,;:!?*_") for url in URL.findall(text)]


def headings(text: str) -> list[str]:
    """Returns the headings of Markdown or HTML, each written as "## Title"."""
    text = prose(text)
    body = text[front.end() :] if (front := FRONT_MATTER.match(text)) else text
    return [
        f"{marks or ('#' if '=' in line else '##')} {title or underlined}".strip()
        for marks, title, underlined, line in HEADING.findall(f"\n{body}")
    ] + [f"{'#' * int(level)} {title}".strip() for level, title in HTML_HEADING.findall(body)]


def placeholders(text: str) -> list[str]:
    """Returns what a program fills in, such as {name}, {{ name }}, ${name}, %(name)s and %d."""
    return [found.replace(" ", "") for found in PLACEHOLDER.findall(without_icu(prose(text)))]


def without_icu(text: str) -> str:
    """Rewrites ICU messages as plain ones: "{n, plural, one {day} other {days}}" gives "{n} day days "."""
    if not ICU_ARGUMENT.search(text):
        return text
    pieces, opened, start = [], ["text"], 0
    for brace in ICU_BRACE.finditer(text):
        if opened[-1] != "argument":  # which holds only keywords between its branches
            pieces.append(text[start : brace.start()])
        start = brace.end()
        if brace[1]:
            opened.append("argument")
            pieces.append(f"{{{brace[1]}}} ")
        elif brace[0] == "{":
            opened.append("branch" if opened[-1] == "argument" else "text")
            pieces.append("{" if opened[-1] == "text" else "")
        else:
            closed = opened.pop() if opened[1:] else "text"
            pieces.append({"text": "}", "branch": " ", "argument": ""}[closed])
    return "".join(pieces) + text[start:]


def numbers(text: str) -> list[str]:
    """Returns the numbers as written, without those in code blocks, markup, addresses and placeholders."""
    return NUMBER.findall(PLACEHOLDER.sub(" ", URL.sub(" ", _without_markup(prose(text)))))


PARTS: dict[str, Callable[[str], list[str]]] = {
    "code-blocks": code_blocks,
    "links": links,
    "headings": headings,
    "placeholders": placeholders,
    "numbers": numbers,
}


def lost(part: str, source: str, output: str) -> list[str]:
    """Returns the source's parts of one kind that the output lacks. `part` is a key of `PARTS`.

    A heading may be reworded, a number localised, and a code block indented anew.
    """
    return lacking(part, PARTS[part](source), output)


def lacking(part: str, wanted: list[str], output: str) -> list[str]:
    """Returns those of the `wanted` parts that the output lacks, by the rules of `lost`."""
    if not wanted:
        return []
    if part == "numbers":
        return _lost_numbers(wanted, output)
    if part == "headings":
        return _unmatched(wanted, headings(output), lambda heading: heading.partition(" ")[0])
    if part == "code-blocks":
        return _unmatched(wanted, code_blocks(output), lambda block: "".join(block.split()))
    if part == "placeholders":  # Each %s stands for another value, and a translation may number them.
        wanted = [each for each, n in Counter(wanted).items() for _ in range(n if each[0] == "%" else 1)]
        return _unmatched(wanted, placeholders(output), lambda each: POSITION.sub("%", each))
    kept = set(PARTS[part](output))
    return [each for each in dict.fromkeys(wanted) if each not in kept]


def prose(text: str) -> str:
    """Returns a text without its fenced code blocks."""
    return split(text)[0]


@lru_cache(maxsize=4)  # every part of one input and one output asks
def split(text: str) -> tuple[str, tuple[str, ...]]:
    """Returns a text's prose, and its code blocks. A block that is never closed runs to the end."""
    text = clean(text)
    if "```" not in text and "~~~" not in text:
        return text, ()
    text = f"\n{text}"
    outside, blocks, opened, start = [], [], "", 0
    for fence in FENCE.finditer(text):
        if not opened:
            outside.append(text[start : fence.start()])
            opened, start = fence[1], fence.end()
        elif fence[1].startswith(opened) and not fence[2].strip():
            blocks.append(text[start : fence.start()].strip("\n"))
            opened, start = "", fence.end()
    (blocks if opened else outside).append(text[start:])
    return "".join(outside)[1:], tuple(blocks)


def digit_groups(number: str) -> list[str]:
    """Returns a number's runs of digits, in ASCII."""
    groups: list[str] = DIGITS.findall(number)
    if number.isascii():
        return groups
    return ["".join(str(unicodedata.decimal(digit)) for digit in group) for group in groups]


def _without_markup(text: str) -> str:
    """Returns what a reader sees of a web page, and any other text as it is."""
    if not WEB_PAGE.match(text):
        return text
    return ENTITY.sub(lambda found: html.unescape(found[0]), MARKUP.sub("\n", text))


def _unmatched(wanted: list[str], found: list[str], key: Callable[[str], str]) -> list[str]:
    """Pairs parts that are equal, then those with one key, and returns the wanted that are left over."""
    if wanted == found:
        return []
    same = Counter(wanted) & Counter(found)
    spare = Counter(map(key, (Counter(found) - same).elements()))
    left = []
    for each in (Counter(wanted) - same).elements():
        spare[key(each)] -= 1
        if spare[key(each)] < 0:
            left.append(each)
    return left


def _lost_numbers(wanted: list[str], output: str) -> list[str]:
    """Compares digits alone, since separators and the order of a date's parts differ by country."""
    written = set(NUMBER.findall(_without_markup(output)))
    if not (wanted := [number for number in wanted if number not in written]):
        return []
    kept: set[str] = set()
    for number in written:
        groups = digit_groups(number)
        kept.update(each.lstrip("0") for each in ("".join(groups), *groups))
    zeros = "0" if MYRIADS.search(output) else ""  # 16 billion is 160億
    kept = {each.rstrip(zeros) for each in kept}

    def is_kept(digits: str) -> bool:
        return not digits.strip("0") or digits.lstrip("0").rstrip(zeros) in kept

    def survives(groups: list[str]) -> bool:
        *whole, last = groups
        shorter = last.rstrip("0") if whole and len(last) < 3 else last  # 2.50 is 2.5
        return is_kept("".join(groups)) or is_kept("".join(whole) + shorter) or all(map(is_kept, groups))

    return [number for number in dict.fromkeys(wanted) if not survives(digit_groups(number))]
