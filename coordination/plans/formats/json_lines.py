"""Reads JSON Lines: an object a line, whose keys are the columns."""

import json
from typing import Any

from coordination.plans.errors import BadLine
from coordination.plans.formats.grids import CELLS, TOO_MANY_CELLS, Grid, Line, has_content
from coordination.plans.spec.values import check_text
from coordination.rules.text import quote


class Number(str):
    """A number as it was typed."""


def read_json_lines(text: str, encoding: str) -> Grid:
    """Returns the objects as a grid whose first line, numbered 0, is the header."""
    columns: dict[str, None] = {}
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            records[number] = _record(line.lstrip("\ufeff"), number)
            columns |= dict.fromkeys(records[number])
            if len(columns) * len(records) > CELLS:
                raise BadLine(TOO_MANY_CELLS, number)
    lines = [Line(number, [record.get(name, "") for name in columns]) for number, record in records.items()]
    return Grid([Line(0, list(columns)), *(line for line in lines if has_content(line.cells))], encoding)


def _record(line: str, number: int) -> dict[str, str]:
    try:
        record = json.loads(
            line, parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object
        )
        if not isinstance(record, dict):
            raise ValueError("JSON Lines has one object on each line, and this is something else.")
        return {check_text(name): check_text(_cell(value)) for name, value in record.items()}
    except json.JSONDecodeError as error:
        cause = f"This is not one whole JSON object, as JSON Lines has on each line: {error.msg}."
        raise BadLine(cause, number) from None
    except ValueError as error:
        raise BadLine(str(error), number) from None
    except RecursionError:
        raise BadLine("This object is nested too deeply.", number) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for name, value in pairs:
        if name in result:
            raise ValueError(f"The key {quote(name)} appears twice.")
        result[name] = value
    return result


def _cell(value: object) -> str:
    return "" if value is None else str(value) if isinstance(value, str) else _json(value)


def _json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(name)}: {_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)
