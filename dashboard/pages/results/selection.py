"""Finds the rows that an address asks for, in the order that it asks for."""

import operator
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from django.core.cache import cache
from django.db.models import Case, F, When
from django.http import QueryDict
from django.utils.http import urlencode
from django_filters import CharFilter, FilterSet

from coordination.models import Step
from coordination.models.orders import OrderQuerySet
from coordination.queries import summaries
from coordination.queries.flags import GROUP_KINDS, OTHER
from coordination.rules.status import WITH_RESULT
from coordination.rules.text import storable
from dashboard.pages.presenters import marks
from dashboard.pages.results.columns import ORDER, Column, find_column
from dashboard.pages.results.values import LONGEST, Value, ranking, value_of, worded

ANY = "any"
MOST_CONDITIONS = 20
TESTS: dict[str, Callable[[Any, Any], bool]] = {"is": operator.eq, "from": operator.ge, "below": operator.lt}
OUTPUT_ID = Case(When(status__in=WITH_RESULT, then=F("latest")))


class OrderFilter(FilterSet):  # type: ignore[misc]
    """The filters that the database applies."""

    flag = CharFilter(method="flagged")
    status = CharFilter(method="marked")
    q = CharFilter(method="containing")

    def flagged(self, orders: OrderQuerySet, name: str, kind: str) -> OrderQuerySet:
        return summaries.flagged(orders, "" if kind in (ANY, OTHER) else kind)

    def marked(self, orders: OrderQuerySet, name: str, mark: str) -> OrderQuerySet:
        return orders.filter(marks.having(mark))

    def containing(self, orders: OrderQuerySet, name: str, text: str) -> OrderQuerySet:
        return summaries.containing(orders.filter(status__in=WITH_RESULT), text)


@dataclass(frozen=True)
class Condition:
    """A filter on a column's values, such as `is.field.sector=Retail` or `below.cost=0.5`."""

    test: str
    column: Column
    value: Value

    def among(self, rows: Iterable[Sequence[Any]], index: int) -> Iterator[Sequence[Any]]:
        """Yields the rows that it keeps. They hold its column at this index."""
        test, textual = TESTS[self.test], isinstance(self.value, str)
        for row in rows:
            if isinstance(value := value_of(row[index]), str) == textual and test(value, self.value):
                yield row


class Matches(NamedTuple):
    order_ids: Sequence[int]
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
        self.filters = {
            key: text for key in OrderFilter.base_filters if (text := sent.get(key, "").strip()[:LONGEST])
        }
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

    @cached_property
    def coverage(self) -> summaries.Coverage:
        """How far workers have screened the step. Once that is all, it stays so until the next event."""
        key = f"coverage:{self.step.pk}:{self.step.job.head}"
        found: summaries.Coverage = cache.get(key) or summaries.coverage(summaries.with_output(self.step))
        if found.complete:
            cache.set(key, found, None)
        return found

    @cached_property
    def matches(self) -> Matches:
        """The list, which gives the count, any page, a row's neighbours and the outputs to act on."""
        if self.coverage.complete:
            return remembered(self.step, self.step.job.head, self.query())
        return self.find()

    def find(self) -> Matches:
        """Makes the list, in one pass over the step."""
        orders = OrderFilter(self.filters, self.step.orders.filter(superseded=False, parent=None)).qs
        columns = {each.column.key: each.column for each in self.conditions.values()}
        columns |= {} if self.sort is ORDER else {self.sort.key: self.sort}
        place = {key: index for index, key in enumerate(columns, 2)}
        expressions = [column.expression for column in columns.values()]
        found = orders.order_by("position", "pk").values_list("pk", OUTPUT_ID, *expressions).iterator()
        for condition in self.conditions.values():
            found = condition.among(found, place[condition.column.key])
        if self.sort is not ORDER:
            found, index = list(found), place[self.sort.key]
            values = [value_of(each[index]) for each in found]
            found = map(found.__getitem__, ranking(values, descending=self.descending))
        order_ids, attempt_ids = array("q"), array("q")
        for each in found:
            order_ids.append(each[0])
            if each[1]:
                attempt_ids.append(each[1])
        return Matches(order_ids[::-1] if self.descending and self.sort is ORDER else order_ids, attempt_ids)

    @property
    def order_ids(self) -> Sequence[int]:
        return self.matches.order_ids

    @property
    def attempt_ids(self) -> Sequence[int]:
        return self.matches.attempt_ids


@lru_cache(maxsize=16)
def remembered(step: Step, head: str, query: str) -> Matches:
    """Returns the list of a step that is screened. It holds for as long as the job's last event is `head`."""
    return Selection(step, QueryDict(query.removeprefix("?"))).find()
