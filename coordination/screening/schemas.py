"""Learns a JSON Schema that a step's normal outputs fit, with only the rules that its flagged ones break."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from coordination.screening.measures import Measures

Schema = dict[str, Any]
Rules = Iterator[tuple[Schema, Callable[[Any], bool]]]  # each with whether a value breaks it

MOST_LABELS = 30
BLANKS: list[Any] = [None, "", [], {}]
TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def learn(
    kind: str, bad: Sequence[Measures], normal: Sequence[Measures]
) -> tuple[Schema, Callable[[Measures], bool]]:
    """Returns the schema, and a function that says whether an output fails it."""
    schema: Schema = {"type": "object"}
    failing = {id(m) for m in bad if m.form != "object"}
    objects = [m for m in bad if m.form == "object"]
    for name in normal[0].fields:
        values = [_value(m, name) for m in normal if name in m.fields]
        *parents, last = name.split(".")
        if len(values) == len(normal) and (lacking := {id(m) for m in objects if name not in m.fields}):
            for depth, key in enumerate([*parents, last]):
                holder = _at(schema, parents[:depth])
                holder["type"] = "object"
                holder["required"] = [*dict.fromkeys([*holder.get("required", ()), key])]
            failing |= lacking
        odd = {id(m): _value(m, name) for m in objects if name in m.fields}
        for rule, breaks in _rules(kind, values, list(odd.values())):
            if broken := {key for key, value in odd.items() if breaks(value)}:
                _at(schema, [*parents, last]).update(rule)
                failing |= broken
    return schema, lambda m: id(m) in failing


def between(edge: float, beyond: float) -> float:
    """Returns a round number between a normal value and a flagged one, at most ten times the normal one."""
    middle = min((edge * beyond) ** 0.5, 10 * edge) if edge > 0 and beyond > 0 else (edge + beyond) / 2
    if beyond < 0 <= edge:
        return 0
    margin = abs(middle - edge) / 2
    rounded = next(
        x for digits in range(1, 18) if abs((x := float(f"{middle:.{digits}g}")) - middle) <= margin / 2
    )
    return int(rounded) if rounded.is_integer() else rounded


def _rules(kind: str, values: list[Any], odd: list[Any]) -> Rules:
    if kind == "field-blank" and not any(value in BLANKS for value in values):
        yield {"not": {"enum": BLANKS}}, lambda value: value in BLANKS
    if kind == "field-shape":
        types = sorted(set(map(_type, values)))
        yield {"type": types if types[1:] else types[0]}, lambda value: _type(value) not in types
    if kind == "field-spelling" and all(isinstance(value, str) for value in values):
        labels = sorted(set(values))
        if len(labels) <= min(MOST_LABELS, len(values) / 3):
            yield {"enum": labels}, lambda value: value not in labels
    if kind == "field-range" and (numbers := _numbers(values)):
        # Another field's value that is only a little beyond the others is not what was flagged.
        least, most = min(numbers), max(numbers)
        if above := [value for value in _numbers(odd) if value > most + (most - least)]:
            high = between(most, min(above))
            yield {"maximum": high}, lambda value: any(each > high for each in _numbers([value]))
        if below := [value for value in _numbers(odd) if value < least - min(most - least, abs(least) * 0.9)]:
            low = between(least, max(below))
            yield {"minimum": low}, lambda value: any(each < low for each in _numbers([value]))


def _value(m: Measures, name: str) -> Any:
    """Returns a field's value. Of a list, only whether it is empty matters."""
    if name in m.lists:
        return [] if m.fields[name] == "[]" else [...]
    return {} if m.fields[name] == "{}" else m.fields[name]


def _type(value: Any) -> str:
    return TYPES.get(type(value), "null")


def _numbers(values: list[Any]) -> list[float]:
    return [max(-1e150, min(value, 1e150)) for value in values if _type(value) == "number"]


def _at(schema: Schema, keys: list[str]) -> Schema:
    for key in keys:
        schema.setdefault("type", "object")
        schema = schema.setdefault("properties", {}).setdefault(key, {})
    return schema
