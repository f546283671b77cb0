"""Presents one page of a step's results, with a chart over each column."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from django.core.paginator import Page, Paginator

from coordination.models import Summary
from coordination.rules.text import dollars
from dashboard.pages.results import columns
from dashboard.pages.results.charts import Bar, Chart, chart_of
from dashboard.pages.results.columns import Column
from dashboard.pages.results.rows import Passage, Row, passages, read_rows
from dashboard.pages.results.selection import ANY, Selection, flag_title
from dashboard.pages.results.values import LONGEST, Value, value_of, worded

PAGE = 50
EXACT = 5000  # rows. Past this, the charts rest on a draw of `DRAWN`, unless the person asks for all.
DRAWN = 300
GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Heading:
    column: Column
    chart: Chart
    sorted: str  # as `aria-sort` has it, or empty
    sort_query: str


@dataclass(frozen=True)
class Shown:
    kind: str  # a fixed column's key, "number" or "text"
    text: str


@dataclass(frozen=True)
class Line:
    row: Row
    passage: Passage | None
    values: list[Shown]  # of the columns after the flags


class Table:
    def __init__(self, selection: Selection, page: str | None, *, count_all: bool = False) -> None:
        ids = selection.matches.order_ids
        self.selection, self.count = selection, len(ids)
        self.page: Page[int] = Paginator(range(self.count), PAGE).get_page(page)
        self.estimated = self.count > EXACT and not count_all
        start = (self.page.number - 1) * PAGE
        self._rows = read_rows(selection.ids_between(start, start + PAGE))
        self.counted = read_rows(_draw(sorted(ids)) if self.estimated else sorted(ids))
        self._columns, self.more_columns = columns.columns_of([*self._rows, *self.counted])

    @cached_property
    def headings(self) -> list[Heading]:
        return list(map(self._heading, self._columns))

    def _heading(self, column: Column) -> Heading:
        selection, direction = self.selection, ""
        if column.key == selection.sort.key:
            direction = "descending" if selection.descending else "ascending"
        query = selection.query({"sort": "-" * (direction == "ascending") + column.key})
        return Heading(column, self._chart(column), direction, query)

    def _chart(self, column: Column) -> Chart:
        if column is columns.ORDER:
            return Chart()
        if column is columns.FLAGS:
            kinds = Counter(kind for each in self.flagged for kind in set(each.split()))
            return Chart(values=[Bar(flag_title(kind), n, {"flag": kind}) for kind, n in kinds.most_common()])
        counts = Counter(map(value_of, map(column.read, self.counted)))
        if column is columns.STATUS:
            return Chart(
                values=[Bar(str(mark), n, {"status": str(mark)}) for mark, n in counts.most_common()]
            )
        return chart_of(column.key, counts, _in_dollars if column is columns.PRICE else worded)

    @cached_property
    def flagged(self) -> list[str]:
        """The kinds of flag of each flagged row. Flags are rare and matter most, so all are counted."""
        found = Summary.objects.filter(
            step=self.selection.step, severity__isnull=False, attempt__marked_fine=None
        )
        outputs = set(self.selection.matches.attempt_ids)
        return [kinds for attempt, kinds in found.values_list("attempt", "kinds") if attempt in outputs]

    @property
    def flagged_query(self) -> str:
        return self.selection.query({"flag": ANY, "sort": columns.FLAGS.key})

    @property
    def lines(self) -> list[Line]:
        text = self.selection.filters.get("q")
        found = passages(self._rows, text) if text else [None] * len(self._rows)
        return [
            Line(row, passage, [_shown(column, row) for column in self._columns[2:]])
            for row, passage in zip(self._rows, found, strict=True)
        ]


def _draw(ids: list[int]) -> list[int]:
    """Returns ids from all over the list. Every nth row could meet only one of a step's languages."""
    return [ids[place] for place in sorted({int(len(ids) * (n * GOLDEN % 1)) for n in range(DRAWN)})]


def _in_dollars(value: Value) -> str:
    return dollars(None if isinstance(value, str) else value)


def _shown(column: Column, row: Row) -> Shown:
    stored = column.read(row)
    if column is columns.PRICE:
        return Shown("number", "" if row.cost is None else dollars(row.cost))
    if column is columns.OUTPUT and row.names:
        return Shown("text", "")
    if not isinstance(value := value_of(stored), str):
        return Shown("number", stored[:LONGEST] if isinstance(stored, str) else worded(value))
    return Shown(column.key if column.key in columns.FIXED else "text", value)


def page_of(place: int) -> int:
    """Returns the number of the page that holds the row at this place."""
    return max(place, 0) // PAGE + 1
