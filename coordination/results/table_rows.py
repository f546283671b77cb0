"""Reads orders with their outputs as the values of a table, a few at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, count
from typing import Any

from django.db.models import OuterRef, Subquery, Sum

from coordination.db import store
from coordination.db.bulk import chunks
from coordination.models import Attempt
from coordination.models.orders import OrderQuerySet
from coordination.results.sheets import NULL, Json, Number
from coordination.rules.files import Output
from coordination.rules.status import DROPPED, Status
from coordination.rules.text import storable

AT_A_TIME = 200


@dataclass(frozen=True)
class Result:
    key: str
    variables: Mapping[str, Any]
    status: str  # an order's, or `unapproved`
    attempts: int
    cost: Decimal | None
    fields: Mapping[str, str]  # the keys of the output's JSON objects
    text: str | None  # its other files, if it has any

    @property
    def failed(self) -> bool:
        return self.status in (Status.STUCK, *DROPPED)


def with_cost(orders: OrderQuerySet) -> OrderQuerySet:
    """Adds `cost`, the sum over each order's attempts. It is None while no cost is known."""
    attempts = Attempt.objects.filter(order=OuterRef("pk")).values("order")
    return orders.annotate(cost=Subquery(attempts.annotate(total=Sum("cost")).values("total")))


def read_results(orders: OrderQuerySet, *, unapproved: bool) -> Iterator[Result]:
    """Yields a result for each order. One whose output may not be exported has neither fields nor text."""
    names = ("key", "variables", "status", "approved", "held", "started", "cost", "latest__output")
    rows = with_cost(orders).values_list(*names, named=True).iterator(AT_A_TIME)
    for chunk in chunks(rows, AT_A_TIME):
        shown = {
            row.key: row.latest__output
            for row in chunk
            if row.approved or (unapproved and row.status == Status.DONE and not row.held)
        }
        outputs = store.outputs(shown.values())
        files = dict(store.fetch(c.after for output in outputs.values() for c in output.changes if c.after))
        for row in chunk:
            status = "unapproved" if row.status == Status.DONE and not row.approved else row.status
            output = outputs[shown[row.key]] if row.key in shown else Output()
            yield Result(row.key, row.variables, status, row.started, row.cost, *_contents(output, files))


def _contents(output: Output, files: Mapping[str, bytes]) -> tuple[dict[str, str], str | None]:
    """Returns the fields of an output's JSON objects, and the text of its other files."""
    fields: dict[str, str] = {}
    texts = []
    for change in (change for change in output.changes if change.after):
        try:
            text = files[change.after or ""].decode("utf-8-sig")
        except UnicodeDecodeError:
            text = f"[{change.path} is not UTF-8 text]"
        if (found := _fields(text)) is None:
            texts.append(storable(text).strip())
        for key, value in (found or {}).items():
            fields[next(name for name in spellings(key) if name not in fields)] = value
    return fields, "\n".join(texts) if texts else None


def _fields(text: str) -> dict[str, str] | None:
    """Returns the values of a JSON object as texts, or None if the text is not one."""
    try:
        values, typed = json.loads(text), json.loads(text, parse_int=Number, parse_float=Number)
    except (ValueError, RecursionError):
        return None
    if not isinstance(values, dict):
        return None
    return {
        storable(key): typed[key] if isinstance(typed[key], Number) else as_value(value)
        for key, value in values.items()
    }


def as_value(value: object) -> str:
    """Returns what JSON can hold as a text that remembers its kind."""
    if value is None:
        return NULL
    if isinstance(value, str):
        return storable(value)
    try:
        text = storable(json.dumps(value, ensure_ascii=False, allow_nan=False))
    except ValueError:  # Python reads NaN and Infinity, which other readers of JSON refuse
        return storable(json.dumps(value, ensure_ascii=False))
    return Number(text) if type(value) in (int, float) else Json(text)


def spellings(name: str, *hints: str) -> Iterable[str]:
    """Yields a column's name and then endless alternatives, for when it is taken."""
    return chain([name], (f"{name} ({hint})" for hint in chain(hints, count(2))))
