"""Presents what lies behind an item: flagged outputs, a pilot's results, a conflict's sides, an example."""

from dataclasses import dataclass
from functools import cached_property

from django.core.paginator import Page, Paginator
from django.http import QueryDict

from coordination.models import Attempt, Item, Order
from coordination.review.verdicts import sample_of
from coordination.rules.cells import show
from coordination.rules.outcomes import Outcome
from coordination.rules.text import named_in
from dashboard.pages.presenters.comparison import Comparison
from dashboard.pages.presenters.flags import FlagReader
from dashboard.pages.presenters.reading import Reading
from dashboard.pages.presenters.sample import Judged
from dashboard.pages.presenters.work import Clash, Work, clashes
from dashboard.parameters import number

A_PAGE = {"pilot": 10, "conflict": 5, "wave-check": 10, "confirm": 25}


@dataclass(frozen=True)
class Result:
    new: Work
    old: Work | None  # the result of the round before, after a redo

    @cached_property
    def judged(self) -> Judged | None:
        return Judged(sample_of(self.new.attempt)) if self.new.attempt else None


@dataclass
class Evidence:
    reading: Reading
    query: QueryDict

    @property
    def item(self) -> Item:
        return self.reading.item

    @cached_property
    def flagged(self) -> FlagReader | None:
        """The group of flags that is open. The worst is, unless another or the sample was asked for."""
        groups = [] if self.reading.asked else self.reading.groups
        asked = [group for group in groups if group.kind == self.query.get("flag")] or groups
        return FlagReader(self.item.job, asked[0], number(self.query.get("output"))) if asked else None

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.item, self.query.get("page"))

    @cached_property
    def example(self) -> Work | None:
        attempt = self.item.example
        telling = self.item.kind in (Item.Kind.FAILURE, Item.Kind.QUESTION)
        return Work(attempt.order, attempt) if attempt and telling else None

    @cached_property
    def page(self) -> Page[str]:
        return Paginator(self._keys(), A_PAGE.get(self.item.kind, 15)).get_page(self.query.get("page"))

    def _keys(self) -> list[str]:
        """Returns the ids of the item's orders.

        Under a failed wave check, the orders whose files it names come first.
        """
        keys: list[str] = self.item.orders
        if self.item.kind != Item.Kind.WAVE_CHECK:
            return keys
        cells = self.item.job.orders.planned().filter(step__wave=self.item.wave).values_list("key", "writes")
        named = set(named_in(self.item.detail, (show(path) for _, writes in cells for path in writes)))
        suspects = {key for key, writes in cells if not named.isdisjoint(map(show, writes))}
        return sorted(keys, key=lambda key: key not in suspects)

    @cached_property
    def orders(self) -> list[Order]:
        orders = self.item.wave.job.orders.filter(key__in=list(self.page), superseded=False)
        return sorted(orders.select_related("latest"), key=lambda order: self.page.index(order.key))

    @property
    def works(self) -> list[Work]:
        return [
            Work(order, None if self.item.kind == Item.Kind.CONFIRM else order.latest)
            for order in self.orders
        ]

    @cached_property
    def results(self) -> list[Result]:
        done = Attempt.objects.filter(order__in=self.orders, outcome=Outcome.DONE, latest_of=None)
        before = {attempt.order_id: attempt for attempt in done.order_by("number")}
        return [
            Result(Work(order, order.latest), Work(order, before[order.pk]) if order.pk in before else None)
            for order in self.orders
        ]

    @cached_property
    def conflicts(self) -> list[tuple[Order, list[Clash]]]:
        return [
            (order, clashes(order, order.latest))
            for order in self.orders
            if order.latest and order.latest.outcome == Outcome.CONFLICT
        ]
