"""Reads JSON Lines and JSON arrays: an object a row, whose keys are the columns."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS, Grid, Line, has_content
from coordination.plans.spec.values import check_text
from coordination.rules.text import quote

SPACE = re.compile(r"\s*")
LINES = "This is not one whole JSON object, as JSON Lines has on each line"
NO_ARRAY = "A table in JSON is an array of objects, [{…}, {…}], or has one whole object on each line"

Records = Iterator[tuple[int, dict[str, str]]]  # each with its line


class Number(str):
    """A number as it was typed."""


class JsonText(str):
    """A cell that holds a list or an object. It is stored as this text, and expressions see its `value`."""

    value: list[Any] | dict[str, Any]

    @classmethod
    def of(cls, value: list[Any] | dict[str, Any]) -> Self:
        text = cls(_json(value))
        text.value = value
        return text


def read_json(text: str, suffix: str) -> Grid:
    """Returns the objects as a grid whose first line, numbered 0, is the header."""
    if text.lstrip().startswith("["):
        found = _array(text)
    else:
        found = _lines(text, NO_ARRAY if suffix == ".json" else LINES)
    columns: dict[str, None] = {}
    records = []
    for number, record in found:
        records.append((number, record))
        columns |= dict.fromkeys(record)
        if len(columns) * len(records) > CELLS:
            raise BadLine(TOO_MANY_CELLS, number)
    lines = [Line(number, [record.get(name, "") for name in columns]) for number, record in records]
    return Grid([Line(0, list(columns)), *(line for line in lines if has_content(line.cells))])


def cell(value: object) -> str:
    """Returns a JSON value as a cell's text."""
    if isinstance(value, list | dict):
        return JsonText.of(value)
    return "" if value is None else str(value) if isinstance(value, str) else _json(value)


def _lines(text: str, malformed: str) -> Records:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with _reading(number, malformed):
                value = DECODER.decode(line.lstrip("\ufeff"))
                yield number, _record(value, "JSON Lines has one object on each line")


def _array(text: str) -> Records:
    """Yields an array's objects one by one, since `json.loads` would not tell their lines."""

    def skip(position: int) -> int:
        return SPACE.match(text, position).end()  # type: ignore[union-attr]

    end, start, number = skip(text.index("[") + 1), 0, 1
    while not text.startswith("]", end):
        number, start = number + text.count("\n", start, end), end
        with _reading(number, "This is not valid JSON"):
            value, end = DECODER.raw_decode(text, start)
            yield number, _record(value, "Each row of a JSON array is an object")
        if text.startswith(",", end := skip(end)):
            end = skip(end + 1)
        elif not text.startswith("]", end):
            raise BadLine("This is not valid JSON: a ',' or ']' must follow this object.", number)
    if text[end + 1 :].strip():
        raise BadLine(
            "This is not valid JSON: the array ends here, and more follows.", text.count("\n", 0, end) + 1
        )


@contextmanager
def _reading(number: int, malformed: str) -> Iterator[None]:
    """Turns what goes wrong with the object on this line into a BadLine."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise BadLine(f"{malformed}: {error.msg}.", max(number, error.lineno)) from None
    except ValueError as error:
        raise BadLine(str(error), number) from None
    except RecursionError:
        raise BadLine("This object is nested too deeply.", number) from None


def _record(value: object, rule: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError(f"{rule}, and this is something else.")
    return {check_text(name): check_text(cell(each)) for name, each in value.items()}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for name, value in pairs:
        if name in result:
            raise ValueError(f"The key {quote(name)} appears twice.")
        result[name] = value
    return result


def _json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(name)}: {_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object
)
