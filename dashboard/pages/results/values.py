"""Compares a table's values. Python does it, so that every database sorts and filters alike."""

import re

from coordination.rules.text import exact

LONGEST = 200  # characters of a value that are compared
NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")  # so 007 is a text

Value = str | float  # a blank is ""


def value_of(stored: object) -> Value:
    """Returns a number for whatever spells one, since a source table has only texts, and else a text."""
    if type(stored) is float or type(stored) is int:
        return stored
    if isinstance(stored, str):
        text = stored[:LONGEST].strip()
        if found := NUMBER.fullmatch(text):
            return float(text) if found[2] or found[3] else int(text)
        return text
    if isinstance(stored, bool):
        return "true" if stored else "false"
    return "" if stored is None else value_of(str(stored))


def spelled(value: Value) -> str:
    """Returns a value as an address holds it. `value_of` reads it back."""
    return exact(value) if isinstance(value, float) else str(value)


def worded(value: Value) -> str:
    """Returns a value as a person reads it. A year gets no comma."""
    if isinstance(value, str):
        return value or "blank"
    return f"{value:,}".removesuffix(".0") if abs(value) >= 10_000 else spelled(value)


def ranking(values: list[Value], *, descending: bool) -> list[int]:
    """Returns the values' places in sorted order: numbers, then texts in any case, and blanks last."""
    numbers = [place for place, value in enumerate(values) if not isinstance(value, str)]
    texts = {
        place: value.casefold() for place, value in enumerate(values) if isinstance(value, str) and value
    }
    return [
        *sorted(numbers, key=values.__getitem__, reverse=descending),
        *sorted(texts, key=texts.__getitem__, reverse=descending),
        *(place for place, value in enumerate(values) if value == ""),
    ]
