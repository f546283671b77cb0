"""Reads an output's records as columns: the objects in its JSON lists, its JSON Lines, or its CSV rows."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from coordination.screening.cases import clean
from coordination.screening.fields import DEPTH, Value, cell, flatten, is_blank, leaves, number, parse, plain

MOST_COLUMNS = 30
MOST_VALUES = 20  # of one column
LONGEST_VALUE = 80


def table(path: str, text: str) -> list[Any] | None:
    """Returns the rows of a JSON Lines, CSV or TSV file, or None for a broken file or any other."""
    ending = path.rpartition(".")[2].lower()
    if ending in ("jsonl", "ndjson"):
        rows = [parse(line) for line in clean(text).split("\n") if line.strip()]
        return None if None in rows else rows
    if ending not in ("csv", "tsv"):
        return None
    text = clean(text).strip("\n")
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        return list(csv.DictReader(io.StringIO(text), delimiter=delimiter, restkey="(no heading)"))
    except csv.Error:
        return None


def said(path: str, text: str) -> str:
    """Returns what a file says, which for a table is its cells without their names."""
    rows = table(path, text)
    return "\n\n".join(map(str, leaves(rows))) if rows else plain(text)


def columns_of(outputs: Mapping[str, str]) -> dict[str, list[Value]]:
    """Returns a few values of each column. A list in a field gives names such as "lines.price"."""
    columns = defaultdict(list)
    for path, text in outputs.items():
        for name, value in _cells(table(path, text) or parse(text), "", DEPTH):
            columns[name].append(cell(value))
    return {name: _telling(values) for name, values in islice(columns.items(), MOST_COLUMNS)}


def _cells(document: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    listed = isinstance(document, list)
    for record in document if listed else [document]:
        for name, value in flatten(record, prefix, DEPTH) if isinstance(record, dict) else ():
            if isinstance(value, list) and depth:
                yield from _cells(value, f"{name}.", depth - 1)
            if listed:
                yield name, value


def _telling(values: list[Value]) -> list[Value]:
    """Returns the first values and, of the others, one of each sort and the most extreme numbers."""
    kept, rest = values[:MOST_VALUES], values[MOST_VALUES:]
    kept += {(type(value), is_blank(value), number(value) is None): value for value in rest}.values()
    if numbers := {found: value for value in rest if (found := number(value))}:
        kept += [numbers[n] for n in sorted({min(numbers), min(numbers, key=abs), max(numbers)})]
    return [value[:LONGEST_VALUE] if isinstance(value, str) else value for value in kept]
