"""Reads orders with their outputs as the values of a table, a few at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from django.db.models import Case, Count, FloatField, OuterRef, Q, Subquery, Sum, When
from django.db.models.functions import Cast, Round

from coordination.db import store
from coordination.db.bulk import chunks
from coordination.models import Attempt, Order
from coordination.models.orders import UNPRICED, OrderQuerySet
from coordination.queries.summaries import FLAGGED
from coordination.results.sheets import NULL, Json, Number
from coordination.rules.decoding import NotText, decode
from coordination.rules.files import Output
from coordination.rules.outcomes import Outcome
from coordination.rules.status import DROPPED, Status
from coordination.rules.text import storable

AT_A_TIME = 200

# What all of an order's attempts cost, in dollars. It is None unless each that has ended has a known cost.
COST = Subquery(
    Attempt.objects.filter(order=OuterRef("pk"))
    .values("order")
    .alias(unknown=Count("pk", filter=UNPRICED & ~Q(outcome=Outcome.RUNNING)))
    .filter(unknown=0)
    .values_list(Cast(Round(Sum("cost"), 6), FloatField()))
)


@dataclass(frozen=True)
class Result:
    pk: int
    key: str
    variables: Mapping[str, Any]
    status: str  # an order's, or `unapproved`
    attempts: int
    cost: float | None
    flags: str
    fields: Mapping[str, str]  # the keys of the output's JSON objects
    text: str | None  # its other files, if it has any

    @property
    def failed(self) -> bool:
        return self.status in (Status.STUCK, *DROPPED)


def read_in_order(order_ids: Iterable[int]) -> Iterator[Result]:
    """Yields the results of these orders in the order given, approved or not."""
    for ids in chunks(order_ids, AT_A_TIME):
        results = {
            result.pk: result for result in read_results(Order.objects.filter(pk__in=ids), unapproved=True)
        }
        yield from (results[pk] for pk in ids if pk in results)


def read_results(orders: OrderQuerySet, *, unapproved: bool) -> Iterator[Result]:
    """Yields a result for each order. One whose output may not be exported has neither fields nor text."""
    orders = orders.annotate(cost=COST, flags=Case(When(FLAGGED, then="latest__summary__flags")))
    names = (
        "pk",
        "key",
        "variables",
        "status",
        "approved",
        "held",
        "started",
        "cost",
        "flags",
        "latest__output",
    )
    rows = orders.values_list(*names, named=True).iterator(AT_A_TIME)
    for chunk in chunks(rows, AT_A_TIME):
        shown = {
            row.pk: row.latest__output
            for row in chunk
            if row.approved or (unapproved and row.status == Status.DONE and not row.held)
        }
        outputs = store.outputs(shown.values())
        files = dict(store.fetch(c.after for output in outputs.values() for c in output.changes if c.after))
        for row in chunk:
            status = "unapproved" if row.status == Status.DONE and not row.approved else row.status
            output = outputs[shown[row.pk]] if row.pk in shown else Output()
            flags = "\n".join(f"{flag['kind']}: {flag['why']}" for flag in row.flags or ())
            facts = (row.pk, row.key, row.variables, status, row.started, row.cost, flags)
            yield Result(*facts, *_contents(output, files))


def _contents(output: Output, files: Mapping[str, bytes]) -> tuple[dict[str, str], str | None]:
    """Returns the fields of an output's JSON objects, and the text of its other files."""
    fields: dict[str, str] = {}
    texts = []
    for change in (change for change in output.changes if change.after):
        try:
            text = decode(files[change.after or ""]).plain
        except NotText:
            text = f"[{change.path} is not text]"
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
