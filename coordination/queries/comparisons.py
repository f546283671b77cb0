"""Measures how each alternative of a step fared on its pilot."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from coordination.db import store
from coordination.models import Attempt, Item, Order, Step
from coordination.plans.spec import StepSpec
from coordination.queries import summaries
from coordination.queries.steps import trials_of
from coordination.rules.alternatives import PICK, alternative_of, plain_step
from coordination.rules.outcomes import Outcome
from coordination.rules.status import WITH_RESULT, Status


@dataclass(frozen=True)
class Trial:
    """One alternative, with the pilot's orders as they ran under it."""

    step: Step
    spec: StepSpec
    orders: list[Order]

    @property
    def name(self) -> str:
        return alternative_of(self.step.name)

    @property
    def answer(self) -> str:
        """The answer that picks it."""
        return PICK + self.name

    @property
    def passed(self) -> list[Order]:
        return [order for order in self.orders if order.status in WITH_RESULT]

    @property
    def at_once(self) -> int:
        """How many passed at the first try."""
        return sum(order.used == 1 for order in self.passed)

    @property
    def flagged(self) -> int:
        return summaries.flagged(self.step.orders.planned()).count()

    @property
    def unscreened(self) -> int:
        return summaries.unscreened(self.step.orders.planned()).count()

    @property
    def time(self) -> timedelta | None:
        """How long an order's attempts took together, on average."""
        attempts = Attempt.objects.filter(order__step=self.step, order__superseded=False, author="")
        spans = [end - start for start, end in attempts.values_list("started_at", "ended_at") if end]
        tried = sum(order.started > 0 for order in self.orders)
        return sum(spans, timedelta()) / tried if tried else None

    def does_the_same_as(self, other: "Trial") -> bool:
        """Returns whether an order has one digest under both, as when only an agent's settings differ."""
        agents = {trial.orders[0].parts["agent"] for trial in (self, other)}
        return self.spec.task == other.spec.task and len(agents) == 1


def trials(step: Step) -> list[Trial]:
    """Returns the step's alternatives, first the step as it is written. None, once one is picked."""
    specs = {spec.id: spec for spec in store.plan(step.job).all_steps}
    return [
        Trial(each, specs[each.name], list(each.orders.planned().defer("task").order_by("position")))
        for each in trials_of(step)
    ]


def set_aside(step: Step) -> dict[str, int]:
    """Returns the results that the step had before it was compared again: the id of each, by its key.

    One whose input has changed since is left out, as no pick brings it back.
    """
    done = step.orders.filter(superseded=True, parent=None, latest__outcome=Outcome.DONE)
    waiting = step.orders.planned().filter(status=Status.WAITING, key__in=done.values("key"))
    inputs = dict(waiting.values_list("key", "parts__inputs"))
    rows = done.order_by("pk").values_list("key", "pk", "parts__inputs")
    return {key: pk for key, pk, read in rows if inputs.get(key) == read}


def brings_back(trial: Trial, result_ids: Collection[int]) -> bool:
    """Returns whether these results were made under this alternative, as it is now written."""
    picks = trial.step.job.events.filter(kind="alternative.picked", data__step=plain_step(trial.step.name))
    last = picks.order_by("seq").last() if result_ids else None
    unchanged = all(order.pk < min(result_ids, default=0) for order in trial.orders)  # or it has new orders
    return last is not None and last.data["name"] == trial.name and unchanged


def of_item(item: Item) -> list[Trial]:
    """Returns the alternatives that an item asks about. Only a pending compare item has any."""
    if item.kind != Item.Kind.COMPARE or item.state not in Item.PENDING:
        return []
    return trials(item.job.steps.get(name=item.topic))
