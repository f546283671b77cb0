"""Faults that show in one output, with no peers to compare it with.

Each function takes the input and the output, and returns the words that give the fault away, or "".
Flags and the `avoids` check both use these, so they agree.
"""

import re
from collections import Counter
from collections.abc import Callable

from coordination.screening.cases import clean

REFUSAL = re.compile(r"\A.{0,80}?\b(?:I (?:cannot|can[’']t|am unable to)|as an AI)\b.{0,80}", re.I)
CHAT = re.compile(
    r"\A(?:(?:sure|certainly)[,!]|here(?: is|[’']s) (?:the|your) .{0,80}:$).{0,80}", re.I | re.M
)
ELISION = re.compile(r"\brest of .{0,40}\b(?:unchanged|the same|omitted)", re.I)


def refusal(source: str, output: str) -> str:
    return _new(REFUSAL, source, output)


def chat(source: str, output: str) -> str:
    return _new(CHAT, source, output)


def elision(source: str, output: str) -> str:
    return _new(ELISION, source, output)


def loop(source: str, output: str) -> str:
    lines = Counter(line for line in clean(output).splitlines() if len(line) > 20)
    return next((line for line, n in lines.most_common(1) if n > 4 + 2 * source.count(line)), "")


def copy(source: str, output: str) -> str:
    return clean(output).strip()[:80] if clean(source).split() == clean(output).split() else ""


SIGNS: dict[str, Callable[[str, str], str]] = {
    "refusal": refusal,
    "chat": chat,
    "elision": elision,
    "loop": loop,
    "copy": copy,
}


def _new(pattern: re.Pattern[str], source: str, output: str) -> str:
    found = pattern.search(clean(output).strip())
    return found[0] if found and not pattern.search(clean(source).strip()) else ""
