"""Reads the fields of an output that is JSON."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from coordination.rules.text import storable
from coordination.screening.cases import clean

Value = str | int | float | bool | None
OPENS = re.compile(r"\ufeff?\s*+[{\[]")
DEPTH = 3  # of nested objects that get columns of their own
BLANKS = {"", "[]", "{}", "-", "?", "n/a", "null", "tbd", "todo", "..."}
NUMERAL = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?", re.A)
CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3} )?"
AMOUNT = re.compile(
    rf"(?P<sign>-?){CURRENCY}\s?(?P<whole>[1-9]\d{{0,2}}(?:[,.'\s]\d{{3}}){{1,5}}|[1-9]\d{{0,17}}|0)"
    r"(?:(?P<mark>[.,])(?P<fraction>\d{1,18}))?\s?(?:[$€£¥₹₩円元%]| [A-Z]{3})?"
)


def fields_of(outputs: Mapping[str, str]) -> dict[str, Value]:
    """Returns the values of the files that are JSON objects, whole, as a table shows them.

    A nested object gives names such as "address.city". A list is given as its JSON text.
    """
    return {name: cell(value) for name, value in values_of(outputs).items()}


def values_of(outputs: Mapping[str, str]) -> dict[str, Any]:
    """Returns the same fields with their lists as lists. A name that is taken gets a number."""
    values: dict[str, Any] = {}
    taken: dict[str, int] = {}
    for text in outputs.values():
        if isinstance(document := parse(text), dict):
            for name, value in flatten(document, "", DEPTH):
                taken[name] = taken.get(name, 0) + 1
                values[name if taken[name] == 1 else f"{name} ({taken[name]})"] = value
    return values


def parse(text: str) -> dict[str, Any] | list[Any] | None:
    """Returns the JSON object or list that a text is, or None."""
    if not OPENS.match(text):
        return None
    try:
        document: dict[str, Any] | list[Any] = DECODER.decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return document


def plain(text: str) -> str:
    """Returns what a text says: for JSON its values, a paragraph each, and otherwise all of it."""
    document = parse(text)
    return clean(text).strip() if document is None else "\n\n".join(map(str, leaves(document))).strip()


def leaves(value: Any) -> Iterator[str | int | float]:
    """Yields the texts and numbers in a JSON value, however deep they lie."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting.extend(reversed(value.values() if isinstance(value, dict) else value))
        elif value is not None and not isinstance(value, bool):
            yield value


def cell(value: Any) -> Value:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return storable(value) if isinstance(value, str) else value


def is_blank(value: Value) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in BLANKS)


def number(value: Value) -> float | None:
    """Returns the number that a value is, or a text such as "€1,250.50". A code such as 007 is none."""
    if not isinstance(value, str):
        return None if value is None or isinstance(value, bool) else float(max(-1e200, min(value, 1e200)))
    if not (found := AMOUNT.fullmatch(value := value.strip())):
        return None
    if NUMERAL.fullmatch(value):  # 1.250 has a fraction
        return float(value)
    return float(f"{found['sign']}{''.join(filter(str.isdigit, found['whole']))}.{found['fraction'] or 0}")


def _finite(text: str) -> float | str:
    return value if math.isfinite(value := float(text)) else text


def flatten(document: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, dict) and value and depth:
            yield from flatten(value, f"{prefix}{key}.", depth - 1)
        else:
            yield storable(prefix + key), value


DECODER = json.JSONDecoder(parse_constant=str, parse_float=_finite)  # no database stores NaN or infinity
