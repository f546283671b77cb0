"""Says which orders and steps an answer is about, and who gets its note."""

from collections.abc import Sequence
from enum import StrEnum

from django.db.models import Q, QuerySet

from coordination.db import store
from coordination.db.bulk import chunks
from coordination.models import Agent, Item, Order, Route, Sample, Step
from coordination.orders import assigning
from coordination.queries import outlines, progress
from coordination.review import verdicts
from coordination.rules.outcomes import Outcome


class NoteFor(StrEnum):
    ORDERS = "orders"  # those that the answer starts or reruns
    STEP = "step"  # also every other order of their steps, and those that a step gets later


def usual_note_for(item: Item, *, ticked: bool) -> NoteFor:
    """Returns who gets a note unless the person chooses.

    A pilot and a stopped step speak for their whole step. Ticked orders speak for themselves.
    """
    whole_step = item.kind in (Item.Kind.PILOT, Item.Kind.COMPARE) or item.facts.get("steps")
    return NoteFor.STEP if whole_step and not ticked else NoteFor.ORDERS


def takes_orders(item: Item, answer: str) -> bool:
    """Returns whether this answer can be limited to some of the item's orders."""
    rechecks = item.kind == Item.Kind.WAVE_CHECK and answer in ("repair", "retry")
    whole = item.kind in (Item.Kind.BUDGET, Item.Kind.OUTAGE, Item.Kind.COMPARE)
    return not (whole or answer in ("stop", "later") or rechecks)


def takes_agent(item: Item, answer: str) -> bool:
    """Returns whether this answer can give the orders to another agent."""
    about_an_agent = item.kind in (Item.Kind.FAILURE, Item.Kind.OUTAGE)
    return about_an_agent and answer == "retry" and item.facts.keys().isdisjoint(["fan_out", "setup"])


def other_agents(item: Item, only: Sequence[str] = ()) -> list[str]:
    """Returns the agents to offer for a retry of the item's orders."""
    if not takes_agent(item, "retry") or len(store.plan(item.job).agents) < 2:
        return []
    names = assigning.other_agents(item.job, orders_of(item, only))
    return [name for name in names if item.kind != Item.Kind.OUTAGE or name != item.topic]


def orders_of(item: Item, only: Sequence[str] = ()) -> list[Order]:
    current = item.job.orders.current().light()
    found = (order for keys in chunks(only or item.orders) for order in current.filter(key__in=keys))
    return sorted(found, key=lambda order: order.position)  # SQLite would walk the whole job to sort them


def outlines_of(item: Item, only: Sequence[str] = ()) -> list[Order]:
    """Is `orders_of` for approving them. That takes few columns, which matters for a whole batch."""
    if only or item.kind != Item.Kind.ACCEPT:
        return orders_of(item, only)
    keys = set(item.orders)
    in_batch = outlines.read(Order.objects.current().filter(latest__batch__in=item.batch_ids))
    return [order for order in in_batch if order.key in keys]


def defects_of(item: Item) -> list[Sample]:
    """Returns the outputs of an item's batches in which anyone found a defect."""
    return verdicts.defects_in(item.batch_ids)


def steps_of(item: Item) -> QuerySet[Step]:
    """Returns the steps that an item is about as a whole."""
    steps, facts = item.job.steps, item.facts
    return steps.filter(name__in=facts.get("steps") or [facts.get("step") or facts.get("fan_out")])


def agents_of(item: Item) -> QuerySet[Agent]:
    """Returns the agents that an outage has paused: one, or all those that a failed set-up holds up."""
    return item.job.agents.filter(name__in=item.facts.get("setup") or [item.facts["agent"]])


def steps_for_note(item: Item, orders: Sequence[Order]) -> QuerySet[Step]:
    """Returns the steps that `NoteFor.STEP` means. A pilot may have no output left."""
    return item.job.steps.filter(
        Q(pk__in={order.step_id for order in orders}) | Q(name=item.facts.get("step", ""))
    )


def stopped_by(item: Item, orders: Sequence[Order]) -> list[Order]:
    """Returns the orders that `stop` cancels: all that the item blocks.

    What is stuck for another cause has its own item.
    """
    rest = item.job.orders.under_way().light().order_by("position")
    if item.kind == Item.Kind.BUDGET:
        ids = set(rest.order_by().values_list("step", "agent").distinct())
        routes = progress.read_routes(ids, progress.read_steps(step for step, _ in ids))
        rest = rest.on(filter(_needs_money, routes.values()))
    elif item.kind == Item.Kind.OUTAGE:
        rest = rest.going_to(*agents_of(item))
    else:
        rest = rest.filter(step__in=list(steps_of(item)))
    rest = rest.exclude(latest__outcome=Outcome.IN_REVIEW)  # paid for, so it goes to a person unread
    return [*(orders if item.kind == Item.Kind.FAILURE else []), *rest]


def _needs_money(route: Route) -> bool:
    """Returns whether the budget blocks the route. Once it is passed, even a free agent cannot start."""
    return route.agent is not None and (route.agent.spec.max_cost != 0 or not progress.affordable(route))
