"""Reads a table's values as numbers or texts, and words them."""

import re

from coordination.rules.text import exact

LONGEST = 200  # characters of a value that are compared
SPACE = " \t\r\n"  # around a value, it does not count
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")  # so 007 is a text

Value = str | float  # a blank is ""


def value_of(stored: object) -> Value:
    """Returns a number for whatever spells one, since a source table has only texts, and else a text."""
    if type(stored) is float or type(stored) is int:
        return stored
    if isinstance(stored, str):
        text = stored[:LONGEST].strip(SPACE)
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
