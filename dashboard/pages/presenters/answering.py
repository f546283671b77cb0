"""Presents the form that answers an item: each answer's effect, the ticked orders, and who gets the note."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from coordination.cards import scope
from coordination.cards.descriptions import describe_each, describe_retry_with
from coordination.cards.forecast import Forecast
from coordination.cards.scope import NoteFor
from coordination.models import Item
from coordination.rules.effects import Effect
from coordination.rules.files import digest
from coordination.rules.reach import step_of
from coordination.rules.text import some
from dashboard.pages.presenters import wording

RETRY_WITH = "retry:"  # with an agent's name, the value of its button
TICKABLE = 200  # orders that an answer can be limited to on the page
UNFINISHED_ORDERS = (Item.Kind.FAILURE, Item.Kind.CONFLICT, Item.Kind.CONFIRM)


@dataclass(frozen=True)
class Choice:
    name: str
    verb: str
    effect: Effect


@dataclass
class Answering:
    item: Item
    ticked: Sequence[str] = ()
    note_for: str = ""  # as the person chose it, if they did

    def __post_init__(self) -> None:
        self.ticked = sorted(set(self.ticked).intersection(self.item.orders)) if self.ticked else []

    @property
    def note_key(self) -> str:
        """The key under which the browser keeps a half-typed note. An item's successor inherits it."""
        item = self.item
        return digest(f"{item.wave_id}:{item.kind}:{item.topic}".encode())[:12]

    @cached_property
    def choices(self) -> list[Choice]:
        """The item's answers with their effects, the recommended one first."""
        item, effects = self.item, self.item.effects
        if self.ticked or not effects:
            orders = scope.orders_of(item, self.ticked)
            effects = describe_each(item, orders, Forecast(item.job), ticked=bool(self.ticked))
        first, *others = (Choice(name, wording.verb(name), effects[name]) for name in item.answers)
        return [first, *self._with_other_agents(), *others]

    def _with_other_agents(self) -> Iterator[Choice]:
        if not (names := scope.other_agents(self.item, self.ticked)):
            return
        job, orders = self.item.job, scope.orders_of(self.item, self.ticked)
        forecast = Forecast(job)
        for agent in job.agents.filter(name__in=names).order_by("name"):
            effect = describe_retry_with(self.item, agent, orders, forecast, ticked=bool(self.ticked))
            yield Choice(f"{RETRY_WITH}{agent}", f"Retry with {agent}", effect)

    @property
    def yes(self) -> Choice:
        return self.choices[0]

    @property
    def needs_note(self) -> bool:
        return self.item.kind == Item.Kind.QUESTION or bool(self.item.facts.get("needs_note"))

    @property
    def tickable(self) -> list[tuple[int, str]]:
        """The orders that can be ticked, each with its place in the item.

        The form sends the place, since it does not carry every character of an id intact.
        """
        item = self.item
        if (
            item.count < 2
            or "fan_out" in item.facts
            or not any(scope.takes_orders(item, a) for a in item.answers)
        ):
            return []
        listed = item.orders if self.ticked else item.orders[:TICKABLE]
        return [(n, key) for n, key in enumerate(listed) if n < TICKABLE or key in self.ticked]

    @cached_property
    def rest(self) -> tuple[int, str] | None:
        """How many other orders a note could also go to, and their steps."""
        item = self.item
        if item.kind in (Item.Kind.QUESTION, Item.Kind.BUDGET, Item.Kind.OUTAGE, Item.Kind.COMPARE):
            return None
        keys = self.ticked or item.orders
        names = {step_of(key) for key in keys} or {item.facts.get("step")}
        steps = list(item.job.steps.filter(name__in=names).order_by("position"))
        unfinished = item.job.orders.filter(step__in=steps, superseded=False).unfinished().count()
        count = unfinished - len(keys) * (item.kind in UNFINISHED_ORDERS)
        return (count, some(steps)) if count > 0 else None

    @property
    def usual(self) -> NoteFor:
        return scope.usual_note_for(self.item, ticked=bool(self.ticked))

    @property
    def audience(self) -> str:
        return self.note_for or self.usual
