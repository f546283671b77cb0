"""Presents what lies behind an item: its sample, a pilot's results, a conflict's sides, or a real example."""

from dataclasses import dataclass
from functools import cached_property

from django.core.paginator import Page, Paginator

from coordination.actions.judging import defect_effect
from coordination.models import Attempt, Batch, Item, Order, Sample
from coordination.review.verdicts import Tally
from coordination.rules.cells import show
from coordination.rules.effects import Effect
from coordination.rules.outcomes import Outcome
from coordination.rules.text import named_in
from dashboard.pages.presenters.work import Clash, Work, clashes

A_PAGE = {"pilot": 10, "conflict": 5, "wave-check": 10, "confirm": 25}


@dataclass
class Reader:
    """The sample of a batch, opened at one output."""

    batch: Batch
    asked: int

    @cached_property
    def samples(self) -> list[Sample]:
        return list(self.batch.samples.select_related("attempt__order__job"))

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.batch)

    @property
    def readers(self) -> list[str]:
        people = sorted({sample.reader for sample in self.samples} - {""})
        return people + sorted({f"the agent {s.model_reader}" for s in self.samples if s.model_reader})

    @cached_property
    def sample(self) -> Sample:
        asked = [sample for sample in self.samples if sample.pk == self.asked]
        return (asked or [sample for sample in self.samples if not sample.verdict] or self.samples)[0]

    @property
    def previous(self) -> Sample:
        return self.samples[self.samples.index(self.sample) - 1]

    @property
    def following(self) -> Sample:
        return self.samples[(self.samples.index(self.sample) + 1) % len(self.samples)]

    @property
    def replaced(self) -> bool:
        attempt = self.sample.attempt
        return attempt.order.superseded or attempt.order.latest_id != attempt.pk

    @cached_property
    def work(self) -> Work:
        return Work(self.sample.attempt.order, self.sample.attempt)

    @cached_property
    def defect(self) -> Effect:
        return defect_effect(self.sample)

    @cached_property
    def rest(self) -> int:
        """The other orders of its step that could still read a note."""
        return self.sample.attempt.order.step.orders.filter(superseded=False).unfinished().count()


@dataclass(frozen=True)
class Result:
    new: Work
    old: Work | None  # the result of the round before, after a redo


@dataclass
class Evidence:
    item: Item
    sample: int = 0
    page_number: str | None = None

    @cached_property
    def reader(self) -> Reader | None:
        """The sample to read, if there is one.

        A pilot that was partly redone has several batches. The output that was asked for says which.
        """
        asked = self.item.wave.batches.filter(pilot=True, samples=self.sample).defer("members").first()
        batch = asked or Batch.objects.filter(pk=self.item.batch_id or 0).defer("members").first()
        reader = batch and Reader(batch, self.sample)
        return reader if reader and reader.samples else None

    @cached_property
    def other_samples(self) -> list[Reader]:
        if self.item.kind != Item.Kind.PILOT or not self.reader:
            return []
        batches = self.item.wave.batches.filter(pilot=True, attempts__order__step__name=self.item.topic)
        others = batches.exclude(pk=self.reader.batch.pk).values_list("pk", flat=True)
        readers = (Reader(batch, 0) for batch in Batch.objects.filter(pk__in=others).defer("members"))
        return [reader for reader in readers if reader.samples]

    @cached_property
    def example(self) -> Work | None:
        attempt = self.item.example
        telling = self.item.kind in (Item.Kind.FAILURE, Item.Kind.QUESTION)
        return Work(attempt.order, attempt) if attempt and telling else None

    @cached_property
    def page(self) -> Page[str]:
        return Paginator(self._keys(), A_PAGE.get(self.item.kind, 15)).get_page(self.page_number)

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
