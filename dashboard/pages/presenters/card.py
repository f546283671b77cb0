"""Presents a wave's card: what the wave did, and its items."""

from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Count, OuterRef, Q, Subquery
from django.urls import reverse

from coordination.models import Decision, Item, Step, Wave
from coordination.rules.status import Status
from coordination.rules.text import some
from dashboard.pages.presenters.effort import Effort, effort_of
from dashboard.pages.presenters.figures import in_steps
from dashboard.pages.presenters.reading import Reading, address

REMEMBERED = 12  # answered items that stay on the card


def current_item(item: Item) -> Item:
    """Returns the item with its newest figures, or its successor if it was withdrawn."""
    item = item.renewed()
    return (item.state == Item.State.WITHDRAWN and item.successor()) or item


@dataclass
class Card:
    """A wave's card. It opens at the `asked` item or, unless `choose` is off, at the first that waits."""

    wave: Wave
    asked: Item | None = None
    sample: int = 0
    choose: bool = True
    screened: bool = False  # every item's outputs are known to be screened, which saves a query
    _readings: dict[Item, Reading] = field(default_factory=dict)

    def reading(self, item: Item) -> Reading:
        return self._readings.setdefault(item, Reading(item, self.sample, self.screened))

    @property
    def entries(self) -> list[tuple[Item, Reading]]:
        return [(item, self.reading(item)) for item in self.items]

    @cached_property
    def items(self) -> list[Item]:
        """The items on the card, in order.

        Answered items keep their place, and a successor takes that of its forerunner: nothing jumps.
        """
        last = Decision.objects.filter(item=OuterRef("pk")).order_by("-pk")[:1]
        said = {"answer": Subquery(last.values("answer")), "effect": Subquery(last.values("effect"))}
        every: list[Item] = list(self.wave.items.defer("orders", "detail").annotate(**said))
        first: dict[tuple[str, str], int] = {}
        for item in every:
            first.setdefault((item.kind, item.topic), item.pk)
        answered = [item for item in every if item.state == Item.State.ANSWERED][-REMEMBERED:]
        shown = answered + [item for item in every if item.state in Item.PENDING]
        return sorted(shown, key=lambda item: (first[item.kind, item.topic], item.pk))

    @cached_property
    def item(self) -> Item | None:
        others = self.open + self.later + self.items[::-1] if self.choose and not self.asked else []
        return self.asked or next(iter(others), None)

    @property
    def url(self) -> str:
        return (
            address(self.item) if self.item else reverse("card", args=[self.wave.job.name, self.wave.number])
        )

    @cached_property
    def open(self) -> list[Item]:
        return [item for item in self.items if item.state == Item.State.OPEN]

    @cached_property
    def later(self) -> list[Item]:
        return [item for item in self.items if item.state == Item.State.LATER]

    @property
    def answered(self) -> int:
        return len(self.items) - len(self.open) - len(self.later)

    @cached_property
    def _around(self) -> tuple[list[Item], list[Item]]:
        if self.item not in self.items:
            return [], self.items
        place = self.items.index(self.item)
        return self.items[:place], self.items[place + 1 :]

    @property
    def previous(self) -> Item | None:
        return next(reversed(self._around[0]), None)

    @property
    def following(self) -> Item | None:
        return next(iter(self._around[1]), None)

    @property
    def next_open(self) -> Item | None:
        before, after = self._around
        return next((item for item in after + before if item in self.open), None)

    @cached_property
    def elsewhere(self) -> Item | None:
        """The oldest open item of any other card."""
        others = Item.objects.filter(state=Item.State.OPEN).exclude(wave=self.wave)
        return others.select_related("wave__job").defer("orders").first()

    @cached_property
    def decisions(self) -> list[Decision]:
        """The last decisions on the item that is shown.

        An item that stays put off through new figures has its decision on a forerunner.
        """
        if not (item := self.item):
            return []
        own = list(item.decisions.order_by("-pk")[:5])[::-1]
        if own or item.state != Item.State.LATER:
            return own
        earlier = item.job.decisions.filter(answer="later", item__kind=item.kind, item__topic=item.topic)
        return list(earlier.order_by("-pk")[:1])

    @cached_property
    def asked_elsewhere(self) -> Item | None:
        """An earlier wave's item that holds orders of this one, since they ask the same question."""
        orders = in_steps(self.wave.job, self.wave.steps.all())
        stuck = set(orders.filter(status=Status.STUCK).values_list("key", flat=True))
        others = self.wave.job.items.pending().filter(kind=Item.Kind.QUESTION).exclude(wave=self.wave)
        return next((item for item in others if not stuck.isdisjoint(item.orders)), None) if stuck else None

    @cached_property
    def successor(self) -> Item | None:
        return self.item.successor() if self.item else None

    @cached_property
    def waves(self) -> list[Wave]:
        """This wave and its neighbours, each with the number of its open items."""
        near = self.wave.job.waves.filter(number__range=(self.wave.number - 4, self.wave.number + 4))
        asking = Count("items", filter=Q(items__state=Item.State.OPEN))
        return list(near.annotate(asking=asking).order_by("number"))

    @cached_property
    def steps(self) -> str:
        kinds = (Step.Kind.PLAN, Step.Kind.REPAIR)
        steps = self.wave.steps.filter(current=True, kind__in=kinds).order_by("kind", "position")
        return some([step.name for step in steps], 3)

    @cached_property
    def effort(self) -> Effort:
        return effort_of(self.wave)
