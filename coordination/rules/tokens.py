"""Guesses an attempt's tokens from its text, as a range. docs/prices.md gives the figures."""

import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

MARKS = f"{string.digits}{string.punctuation}\n".encode()  # many models spend a token on each


@dataclass(frozen=True)
class Span:
    low: float = 0
    high: float = 0

    @classmethod
    def of(cls, text: str) -> Self:
        """Returns a text's tokens. Plain English has few, and digits and other scripts have many."""
        data = text.encode(errors="replace")
        rest = len(data.translate(None, MARKS))
        return cls(len(text) / 5.5, len(data) - rest / 2)

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def __mul__(self, factor: float) -> "Span":
        return Span(self.low * factor, self.high * factor)

    def __str__(self) -> str:
        low, high = (int(float(f"{end:.2g}")) for end in (self.low, self.high))
        return f"{low:,} to {high:,}"


PICTURE = Span(250, 3000)  # an image, or a page of a PDF
SHORT_REPLY = Span(10, 500)  # a JSON record, a verdict or a few paragraphs
WORD = Span(1, 3)


def reply(material: Span, checks: Iterable[Mapping[str, Any]]) -> Span:
    """Returns the tokens of a reply to this material. Unless a check says more, it may be a rewrite."""
    low, high, caps = SHORT_REPLY.low, SHORT_REPLY.high + material.high, []
    for check in checks:
        for key, unit in (("words", WORD), ("length_ratio", material)):
            bounds = check.get(key) or {}
            low = max(low, unit.low * (bounds.get("min") or 0))
            if bounds.get("max") is not None and unit.high:
                caps.append(unit.high * bounds["max"])
        if check.get("schema") is not None:
            high = SHORT_REPLY.high + material.high / 4
    high = min(caps, default=max(high, low * WORD.high))
    return Span(min(low, high), high)
