"""Draws one square per order, by wave.

In a very large wave a square stands for a run of orders, and opens it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode

from django.core.paginator import Page, Paginator
from django.db.models import Aggregate, Count, JSONField, Q, QuerySet, Value
from django.http import QueryDict
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from coordination.models import Job, Order, Step, Wave
from coordination.rules.text import storable
from dashboard.pages.presenters.figures import count_by
from dashboard.pages.presenters.marks import BY_URGENCY, MARKS, Counts, having, mark
from dashboard.parameters import number

SQUARES = 4000  # on a page
IN_A_WAVE = 1200
RUNS = 250  # in a wave that has more orders than squares
LISTED = 15
STALLED = "stalled"  # running, but silent for long


@dataclass(frozen=True)
class Selection:
    text: str = ""
    mark: str = ""
    cause: str = ""
    wave: int = 0
    start: int = 0  # positions in the plan
    end: int = 0

    @classmethod
    def parse(cls, query: QueryDict) -> Self:
        text, name, cause = (storable(query.get(key, ""))[:300] for key in ("q", "status", "cause"))
        places = (number(query.get(key)) for key in ("wave", "start", "end"))
        return cls(text.strip(), name if name in MARKS else "", cause, *places)

    @property
    def query(self) -> dict[str, str | int]:
        pairs = zip(("q", "status", "cause", "wave", "start", "end"), vars(self).values(), strict=True)
        return {key: value for key, value in pairs if value}

    def of(self, job: Job) -> QuerySet[Order]:
        tests = [
            (self.text, Q(key__mentions=self.text) | Q(task__mentions=self.text)),
            (self.mark, having(self.mark)),
            (self.cause, Q(pk__in=job.attempts.filter(cause=self.cause).values("order"))),
            (self.wave, Q(step__wave__number=self.wave)),
            (self.end, Q(position__gte=self.start, position__lt=self.end)),
        ]
        orders = job.orders.current().counted(job)
        return orders.filter(*(test for given, test in tests if given)).order_by("position")


class Listed(Aggregate):
    """A group's values as one list. Grouping by run would have the database sort every order first."""

    name = "listed"
    function = "JSON_GROUP_ARRAY"
    output_field = JSONField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="JSONB_AGG")


class Square(NamedTuple):
    mark: str
    url: str
    label: str


@dataclass(frozen=True)
class Band:
    wave: Wave
    steps: list[Step]
    counts: Counts
    each: int  # orders in a square
    squares: list[Square]

    @property
    def html(self) -> SafeString:
        """The squares as HTML.

        A template would take ten times as long over thousands. The keyboard skips them, and uses the list
        below the grid.
        """
        link = '<a class="mark {0}" href="{1}" title="{2}" aria-label="{2}" tabindex="-1"></a>'
        return format_html_join("", link, self.squares)


@dataclass
class Grid:
    job: Job
    whole: dict[int, Counts]  # of all its orders, by step
    selection: Selection
    page_number: str | None
    stalled: Collection[int] = ()  # orders

    @cached_property
    def selected(self) -> dict[int, Counts]:
        return (
            count_by("step", self.selection.of(self.job).order_by()) if self.selection.query else self.whole
        )

    @cached_property
    def page(self) -> Page[Order]:
        orders = self.selection.of(self.job).select_related("latest")
        paginator = Paginator(
            orders.only("job", "key", "status", "approved", "started", "latest__cause"), LISTED
        )
        paginator.count = sum(map(Counts.total, self.selected.values()))  # saves a scan of the whole job
        return paginator.get_page(self.page_number)

    @cached_property
    def bands(self) -> list[Band]:
        """One band of squares for each wave.

        The database does the counting, so a page reads few rows however large the job is.
        """
        steps = list(self.job.steps.filter(kind__in=Step.WORK).select_related("wave").order_by("position"))
        wave_of = {step.pk: step.wave for step in steps}
        orders = self.selection.of(self.job).order_by()
        counts: dict[Wave, Counts] = defaultdict(Counts)
        for step_id, these in self.selected.items():
            counts[wave_of[step_id]].update(these)

        room = min(IN_A_WAVE, max(SQUARES // max(len(counts), 1), 20))
        large = [wave for wave, these in counts.items() if these.total() > room]
        longest = (
            self._longest(large)
            if large and self.selection.query
            else max(map(Counts.total, counts.values()), default=0)
        )
        each = max(math.ceil(longest / min(RUNS, room)), 1)
        squares = defaultdict(list)
        for step_id, square in chain(
            self._singles(orders.filter(step__in=[step for step in steps if step.wave not in large])),
            self._runs(orders.filter(step__in=[step for step in steps if step.wave in large]), each, wave_of),
        ):
            squares[wave_of[step_id]].append(square)

        waves = set(counts) if self.selection.query else {step.wave for step in steps if step.current}
        return [
            Band(
                wave,
                [
                    step
                    for step in steps
                    if step.wave == wave and step.current and step.kind != Step.Kind.LANE
                ],
                counts[wave],
                each if wave in large else 1,
                squares[wave],
            )
            for wave in sorted(waves, key=lambda wave: wave.number)
        ]

    def _longest(self, waves: list[Wave]) -> int:
        """Returns the number of orders in the largest of these waves.

        A run is a stretch of the plan, so it is cut from all the orders, whichever are selected.
        """
        stretch = Selection(start=self.selection.start, end=self.selection.end).of(self.job).order_by()
        sizes = stretch.filter(step__wave__in=waves).values_list("step__wave").annotate(size=Count("pk"))
        return int(max(size for _, size in sizes))

    def _singles(self, orders: QuerySet[Order]) -> Iterator[tuple[int, Square]]:
        start = reverse("order", args=[self.job.name, 0]).removesuffix("0/")  # reversing each is slow
        rows = orders.values_list("position", "pk", "step", "key", "status", "approved")
        for _, pk, step_id, key, status, approved in sorted(rows):
            name = STALLED if pk in self.stalled else mark(status, approved)
            yield step_id, Square(name, f"{start}{pk}/", f"{key[:200]}: {name}")

    def _runs(
        self, orders: QuerySet[Order], each: int, wave_of: dict[int, Wave]
    ) -> Iterator[tuple[int, Square]]:
        silent = Q(pk__in=self.stalled) if self.stalled else Value(False)
        alike = orders.annotate(silent=silent).values_list("step", "status", "approved", "silent")
        runs: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        for step_id, status, approved, stalled, positions in alike.annotate(Listed("position")):
            for run, count in Counter([position // each for position in positions]).items():
                runs[run, step_id][STALLED if stalled else mark(status, approved)] += count

        page = reverse("job", args=[self.job.name])
        for (run, step_id), counts in sorted(runs.items()):
            present = [name for name in (BY_URGENCY[0], STALLED, *BY_URGENCY[1:]) if counts[name]]
            span = {"wave": wave_of[step_id].number, "start": run * each, "end": (run + 1) * each}
            label = ", ".join(f"{counts[name]:,} {name}" for name in present)
            yield (
                step_id,
                Square(present[0], f"{page}?{urlencode(self.selection.query | span)}#orders", label),
            )
