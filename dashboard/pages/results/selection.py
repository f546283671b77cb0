"""Finds the rows that an address asks for, in the order that it asks for."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.cache import cache
from django.db.models import OrderBy, Q, QuerySet
from django.db.models.lookups import Exact, GreaterThanOrEqual, LessThan, Range
from django.http import QueryDict
from django.utils.http import urlencode

from coordination.models import Order, Step
from coordination.models.orders import OrderQuerySet
from coordination.queries import summaries
from coordination.queries.flags import GROUP_KINDS, OTHER
from coordination.rules.files import canonical, digest
from coordination.rules.status import WITH_RESULT
from coordination.rules.text import storable
from dashboard.pages.presenters import marks
from dashboard.pages.results.columns import ORDER, Column, find_column
from dashboard.pages.results.expressions import AsNumber, AsText, Joined, SortKey
from dashboard.pages.results.values import LONGEST, Value, value_of, worded

ANY = "any"
FILTERS = ("flag", "status", "q")
MOST_CONDITIONS = 20
SHORT = 10_000  # rows. A list up to this length is sorted by its ids, so that its filters run only once.
TESTS = {"is": Exact, "from": GreaterThanOrEqual, "below": LessThan}


@dataclass(frozen=True)
class Condition:
    """A filter on a column's values, such as `is.field.sector=Retail` or `below.cost=0.5`."""

    test: str
    column: Column
    value: Value

    def as_q(self, below: "Condition | None" = None) -> Q:
        """With `below`, it tests both ends of a range, and so reads each value only once."""
        value, expression = self.value, self.column.expression
        rounded = isinstance(value, int) and abs(value) > 2**53  # such as a long id
        if self.test == "is" and (isinstance(value, str) or rounded):
            return Q(Exact(AsText(expression), str(value)))
        if isinstance(value, str):  # only numbers have ranges
            return Q(pk=None)
        number = expression if self.column.numeric else AsNumber(expression)
        if below is None:
            return Q(TESTS[self.test](number, float(value)))
        if isinstance(below.value, str):
            return Q(pk=None)
        return Q(Range(number, [float(value), math.nextafter(below.value, -math.inf)]))


@dataclass(frozen=True)
class Matches:
    """What one pass over a step finds."""

    order_ids: Sequence[int]  # in the order of the plan
    attempt_ids: Sequence[int]  # of those that have an output


@dataclass(frozen=True)
class Applied:
    text: str
    without: str  # the query that lifts it


def flag_title(kind: str) -> str:
    return GROUP_KINDS[kind].title if kind in GROUP_KINDS else kind


class Selection:
    def __init__(self, step: Step, query: QueryDict) -> None:
        self.step = step
        sent = {storable(key): storable(str(text)) for key, text in query.dict().items()}
        self.filters = {key: text for key in FILTERS if (text := sent.get(key, "").strip()[:LONGEST])}
        self.conditions: dict[str, Condition] = {}
        for key, text in sent.items():
            test, _, name = key.partition(".")
            if test in TESTS and (column := find_column(name)) and len(self.conditions) < MOST_CONDITIONS:
                self.conditions[key] = Condition(test, column, value_of(text))
        self.descending = sent.get("sort", "").startswith("-")
        self.sort = find_column(sent.get("sort", "").removeprefix("-")) or ORDER
        self.params = self.filters | {key: sent[key] for key in self.conditions}
        if self.sort is not ORDER or self.descending:
            self.params["sort"] = "-" * self.descending + self.sort.key

    def query(self, changes: dict[str, str | None] | None = None) -> str:
        """Returns the selection as a query, with these changes. None takes a key out."""
        params = self.params | (changes or {})
        return "?" + urlencode({key: text for key, text in params.items() if text is not None})

    @property
    def applied(self) -> list[Applied]:
        flag = self.filters.get("flag", "")
        texts = {
            "q": f"Output holds “{self.filters.get('q')}”",
            "flag": "Flagged" if flag in (ANY, OTHER) else f"Flagged: {flag_title(flag)}",
            "status": f"Status is {self.filters.get('status')}",
        }
        texts |= {key: f"{c.column.title} {c.test} {worded(c.value)}" for key, c in self.conditions.items()}
        return [Applied(texts[key], self.query({key: None})) for key in self.params if key in texts]

    @property
    def note(self) -> str:
        """A note to suggest for redoing the rows, if they are those of one kind of flag."""
        kind = GROUP_KINDS.get(self.filters.get("flag", ""))
        return kind.note if kind else ""

    @property
    def of_step(self) -> OrderQuerySet:
        """The step's rows, before any filter. Naming the job lets the index `order_counts` answer."""
        return self.step.job.orders.filter(step=self.step, superseded=False, parent=None)

    @cached_property
    def condition(self) -> Q:
        """All the filters, as one condition on an order. Those that cost least come first."""
        found = Q()
        if mark := self.filters.get("status"):
            found &= marks.having(mark)
        if kind := self.filters.get("flag"):
            found &= summaries.has_flag("" if kind in (ANY, OTHER) else kind)
        for each in self.conditions.values():
            if each.test == "from":
                found &= each.as_q(self.conditions.get(f"below.{each.column.key}"))
            elif each.test == "is" or f"from.{each.column.key}" not in self.conditions:
                found &= each.as_q()
        if text := self.filters.get("q"):
            found &= summaries.mentions(self.of_step, text)
        return found

    @cached_property
    def coverage(self) -> summaries.Coverage:
        key = self._key("coverage")
        found: summaries.Coverage | None = cache.get(key)
        if found is None:
            found = summaries.coverage(self.of_step)
            if found.complete:
                cache.set(key, found)
        return found

    @cached_property
    def matches(self) -> Matches:
        if not self.coverage.complete:
            return self._match()
        key = self._key({key: text for key, text in self.params.items() if key != "sort"})
        found: Matches | None = cache.get(key)
        if found is None:
            cache.set(key, found := self._match())
        return found

    def _key(self, what: object) -> str:
        """Returns a key for the cache. Once a step is screened, its lists change only with an event."""
        return digest(canonical(["results", self.step.job.head, self.step.pk, what]))

    def _match(self) -> Matches:
        """Lists the rows in one pass. Grouping by status saves testing each row for an output."""
        groups = self.of_step.filter(self.condition).values_list("status")
        positions, order_ids, attempt_ids = list[int](), list[int](), list[int]()
        for status, *lists in groups.annotate(Joined("position"), Joined("pk"), Joined("latest")):
            places, orders, attempts = (json.loads(f"[{numbers or ''}]") for numbers in lists)
            positions += places
            order_ids += orders
            attempt_ids += attempts if status in WITH_RESULT else []
        if positions != sorted(positions):
            order_ids = [pk for _, pk in sorted(zip(positions, order_ids, strict=True))]
        return Matches(order_ids, attempt_ids)

    def sorted_ids(self) -> list[int]:
        """Returns the ids of all the list's orders."""
        return list(self._sorted(self.of_step.filter(self.condition)))

    def ids_between(self, start: int, stop: int) -> list[int]:
        """Returns the ids of the orders at these places of the list."""
        ids = self.matches.order_ids
        if "sort" not in self.params:
            return list(ids[start:stop])
        orders = (
            Order.objects.filter(pk__in=ids) if len(ids) <= SHORT else self.of_step.filter(self.condition)
        )
        return list(self._sorted(orders)[start:stop])

    def _sorted(self, orders: OrderQuerySet) -> "QuerySet[Order, int]":
        key: Any = self.sort.expression if self.sort.numeric else SortKey(self.sort.expression)
        first = OrderBy(key, descending=self.descending, nulls_last=True)
        return orders.order_by(first, "position", "pk").values_list("pk", flat=True)
