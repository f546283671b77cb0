"""Compares the layout of an output with that of its input, which needs no word of their languages."""

import math
import re

from coordination.screening.fields import parse
from coordination.screening.parts import FRONT_MATTER
from coordination.screening.words import size

BREAK = re.compile(r"\n(?:[ \t]*+\n)++")
MARKER = re.compile(r"#+|[-*+] |```|~~~|---|[|><\[{!\"']|\d+[.)] |//|/\*|\s")
CODE = re.compile(r"[=;{}_]|\w\(|\w\.\w")
DEFINITION = re.compile(
    r"\n[ \t]*+(?:(?:export|default|pub|async) )*+(?:def|class|function|func|fn) +(\w++)"
    r"(?: ?[(:<{]| extends| implements)"
)
TITLES = re.compile(r"(?:\s*+(?:#{1,6} .*+|.++\n(?:={3,}+|-{3,}+)|<h1\b.*+|<!--.*-->)\n){0,3}\s*+")
CLOSERS = "\"'”“’»«」』)）]*_` "
COLONS = (":", "：")
STOPS = tuple(".!?…。！？।॥۔؟։።។။")


def paragraphs(text: str) -> list[str]:
    return [each for each in BREAK.split(text.strip()) if each]


def body(text: str) -> str:
    """Returns a page without its front matter and its title, which a model may write before it speaks."""
    text = text[front.end() :] if (front := FRONT_MATTER.match(text)) else text
    return text[titles.end() :] if (titles := TITLES.match(text)) else text


def definitions(text: str) -> list[str]:
    """Returns the names of the functions and classes in source code."""
    return DEFINITION.findall(f"\n{text}")


def remark(source: str, output: str) -> str:
    """Returns a sentence before or after the work, or under its title, that the input has no match for."""
    found = _remark(paragraphs(source), paragraphs(output))
    return found or _remark(paragraphs(body(source)), paragraphs(body(output)))


def _remark(given: list[str], written: list[str]) -> str:
    if not given or len(written) <= len(given):
        return ""
    for theirs, ours in (given[:6], written[:8]), (given[:-7:-1], written[:-9:-1]):
        if _is_sentence(ours[0]) and ours[0] != theirs[0]:
            as_it_is = _misfit(theirs, ours)
            without = min(_misfit(theirs, ours[skip:]) for skip in (1, 2) if len(ours) - skip >= len(theirs))
            if without < 0.35 and as_it_is > 2 * without + 0.25:
                return ours[0]
    return ""


def around_json(text: str) -> str:
    """Returns the words that stand around a JSON object, if the text is one but for them."""
    start, end = text.find("{"), text.rfind("}") + 1
    outside = f"{text[:start]} {text[end:]}".strip()
    return outside if start >= 0 and len(outside) < 500 and parse(text[start:end]) else ""


def stops(text: str) -> bool:
    """Returns whether a text ends as a sentence does."""
    return text[-20:].rstrip(CLOSERS).endswith(STOPS)


def loose_end(text: str) -> str:
    """Returns the last words of a text that stops within a sentence. A signature or a list's item is none."""
    line = text[-200:].rpartition("\n")[2]
    loose = len(line) > 40 and not MARKER.match(line) and (line[-1].isalpha() or line[-1] in ",、，")
    return line[-30:] if loose else ""


def breaks_off(source: str, output: str) -> bool:
    """Returns whether an output ends within a sentence, a bracket or a code block, and its input does not."""
    if _is_open(output) and not _is_open(source):
        return True
    ending = output[-1:]
    return stops(source) and not stops(output) and (ending.isalnum() or ending in tuple(",-、，"))


def _is_open(text: str) -> bool:
    return text.count("```") % 2 == 1 or sum(map(text.count, "([{（")) > sum(map(text.count, ")]}）"))


def _is_sentence(paragraph: str) -> bool:
    return (
        8 < len(paragraph) < 300
        and "\n" not in paragraph
        and not MARKER.match(paragraph)
        and not CODE.search(paragraph)
        and not paragraph[0].islower()
        and (stops(paragraph) or paragraph.endswith(COLONS))
    )


def _misfit(given: list[str], written: list[str]) -> float:
    """Returns how badly paragraphs pair off, by kind and length. A faithful rendering gives about 0.1."""
    pairs = list(zip(given, written, strict=False))
    return sum(
        (_marker(a) != _marker(b))
        + (a.endswith(COLONS) != b.endswith(COLONS)) / 2
        + min(1, abs(math.log((size(a) + 20) / (size(b) + 20))))
        for a, b in pairs
    ) / len(pairs)


def _marker(paragraph: str) -> str:
    return found[0] if (found := MARKER.match(paragraph)) and found[0] not in "\"'" else ""
