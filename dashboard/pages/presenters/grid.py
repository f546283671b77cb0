"""One square per order, by wave. In a very large wave a square stands for a run of orders, and opens it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet
from django.http import QueryDict
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from coordination.bulk import chunks
from coordination.models import Job, Order, Step, Wave
from coordination.rules.words import storable
from dashboard.pages.presenters.marks import BY_URGENCY, MARKS, Counts, having, mark, number

SQUARES = 4000  # on a page
IN_A_WAVE = 1200
RUNS = 400  # in a wave that has more orders than squares
LISTED = 15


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
            (self.text, Q(key__icontains=self.text) | Q(task__icontains=self.text)),
            (self.mark, having(self.mark)),
            (self.cause, Q(pk__in=job.attempts.filter(cause=self.cause).values("order"))),
            (self.wave, Q(step__wave__number=self.wave)),
            (self.end, Q(position__gte=self.start, position__lt=self.end)),
        ]
        return job.orders.current().filter(*(test for given, test in tests if given)).order_by("position")


class Place(NamedTuple):
    pk: int
    position: int
    mark: str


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
        """A template would take ten times as long over thousands. The list below is the keyboard's way."""
        link = '<a class="mark {0}" href="{1}" title="{2}" aria-label="{2}" tabindex="-1"></a>'
        return format_html_join("", link, self.squares)


@dataclass
class Grid:
    job: Job
    selection: Selection
    page_number: str | None

    @cached_property
    def page(self) -> Page[Order]:
        orders = self.selection.of(self.job).select_related("latest")
        columns = ("job", "key", "status", "approved", "started", "latest__cause")
        return Paginator(orders.only(*columns), LISTED).get_page(self.page_number)

    @cached_property
    def bands(self) -> list[Band]:
        steps = list(self.job.steps.filter(kind__in=Step.WORK).select_related("wave").order_by("position"))
        wave_of = {step.pk: step.wave for step in steps}
        places = defaultdict(list)
        rows = self.selection.of(self.job).values_list("step", "pk", "position", "status", "approved")
        for step, pk, position, status, approved in rows:
            places[wave_of[step]].append(Place(pk, position, mark(status, approved)))

        room = min(IN_A_WAVE, max(SQUARES // max(len(places), 1), 20))
        single = [place.pk for these in places.values() if len(these) <= room for place in these]
        keys = {
            pk: key
            for ids in chunks(single)
            for pk, key in Order.objects.filter(pk__in=ids).values_list("pk", "key")
        }
        waves = set(places) if self.selection.query else {step.wave for step in steps if step.current}
        return [
            self._band(wave, [s for s in steps if s.wave == wave and s.current], places[wave], room, keys)
            for wave in sorted(waves, key=lambda wave: wave.number)
        ]

    def _band(
        self, wave: Wave, steps: list[Step], places: list[Place], room: int, keys: dict[int, str]
    ) -> Band:
        counts = Counts(place.mark for place in places)
        if len(places) <= room:
            start = reverse("order", args=[self.job.name, 0]).removesuffix("0/")  # reversing each is slow
            squares = [
                Square(name, f"{start}{pk}/", f"{keys.get(pk, '')[:200]}: {name}") for pk, _, name in places
            ]
            return Band(wave, steps, counts, 1, squares)
        each = math.ceil(len(places) / min(RUNS, room))
        return Band(wave, steps, counts, each, [self._run(wave, run) for run in chunks(places, each)])

    def _run(self, wave: Wave, run: list[Place]) -> Square:
        counts = Counts(place.mark for place in run)
        present = [name for name in BY_URGENCY if counts[name]]
        span = {"wave": wave.number, "start": run[0].position, "end": run[-1].position + 1}
        url = reverse("job", args=[self.job.name], query=self.selection.query | span, fragment="orders")
        return Square(present[0], url, ", ".join(f"{counts[name]:,} {name}" for name in present))
