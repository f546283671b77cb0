"""Yields the items about work that cannot start without a person: outage, budget, confirm, failed fan-out."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal

from django.db.models import Count
from django.db.models.functions import Coalesce

from coordination.cards.kinds.spec import ItemSpec
from coordination.models import Agent, Attempt, Item, Job, Order, Step
from coordination.models.orders import OrderQuerySet
from coordination.queries import progress
from coordination.queries.estimates import Estimator, Unit
from coordination.rules.outcomes import SETUP_FAILED, Outcome
from coordination.rules.status import WITH_RESULT, Status
from coordination.rules.text import counted, dollars

HEADROOM = Decimal("1.2")  # on a projection, so that one raise is usually enough


def outages(job: Job) -> Iterator[ItemSpec]:
    troubled = [agent for agent in progress.agents_of(job) if agent.trouble]
    unprepared = [agent for agent in troubled if agent.trouble.startswith(SETUP_FAILED)]
    if unprepared and (orders := _held_up(job, *unprepared)):
        yield _failed_setup(unprepared, orders)
    for agent in troubled:
        if agent not in unprepared and (orders := _held_up(job, agent)):
            yield _outage(agent, orders)


def _held_up(job: Job, *agents: Agent) -> list[Order]:
    return _listed(job.orders.going_to(*agents).filter(status__in=[Status.READY, Status.RUNNING]))


def _failed_setup(agents: Sequence[Agent], orders: Sequence[Order]) -> ItemSpec:
    names = sorted(agent.name for agent in agents)
    return ItemSpec(
        Item.Kind.OUTAGE,
        orders[0].step.wave,
        SETUP_FAILED,
        orders,
        title=f"{SETUP_FAILED}, so {counted(len(orders), 'order')} cannot start.",
        detail=agents[0].trouble.removeprefix(f"{SETUP_FAILED}: "),
        answers=["retry", "stop"],
        facts={"agent": names[0], "setup": names},
        rests_on=str(agents[0].down_since),
    )


def _outage(agent: Agent, orders: Sequence[Order]) -> ItemSpec:
    until = f"{agent.paused_until:%-d %B, %H:%M} UTC" if agent.paused_until else ""
    what = (
        "cannot run until its set-up is fixed"
        if agent.broken
        else f"is unavailable, and is tried again on {until}"
    )
    return ItemSpec(
        Item.Kind.OUTAGE,
        orders[0].step.wave,
        agent.name,
        orders,
        title=f"The agent {agent.name} {what}.",
        detail=agent.trouble,
        answers=["retry", "stop"],
        facts={"agent": agent.name},
        rests_on=[agent.broken, str(agent.down_since)],
    )


def budget(job: Job) -> Iterator[ItemSpec]:
    if progress.within_budget(job):
        return
    routes = [r for r in progress.ready_routes(job.pk) if progress.blocker_of(r) == progress.Blocker.BUDGET]
    steps = [route.step for route in routes]
    if job.budget is None or not steps or job.attempts.live().filter(order__step__in=steps).exists():
        return
    orders = _listed(job.orders.on(routes).filter(status=Status.READY))
    projected = _cost_of_rest(job)
    needed = max(route.reservation or Decimal(0) for route in routes)
    shortfall = job.spent + max((projected or job.budget) * HEADROOM, needed) - job.budget
    more = Decimal(max(math.ceil(shortfall * 100), 1)) / 100
    under_way = job.orders.current().counted(job).under_way()
    others = under_way.count() - sum(order.subject_id is None for order in orders)
    behind = f" Behind that, {counted(others, 'more order')} must still run." if others > 0 else ""
    yield ItemSpec(
        Item.Kind.BUDGET,
        orders[0].step.wave,
        "",
        orders,
        title=f"{dollars(job.spent)} of the {dollars(job.budget)} budget is spent, "
        f"and {counted(len(orders), 'order')} cannot start within it.{behind}",
        answers=["raise", "stop"],
        facts={"raise": str(more), "projected": str(projected or 0)},
        rests_on=str(job.budget),
    )


def _cost_of_rest(job: Job) -> Decimal | None:
    """Quotes the orders that are under way. Children are part of their parents, and one in review has run."""
    rest = job.orders.under_way().filter(parent=None).exclude(latest__outcome=Outcome.IN_REVIEW)
    rows = rest.counted(job).values_list("step", Coalesce("assigned__name", "agent__name"))
    groups, counts = list(rows.annotate(Count("pk")).order_by()), Counter[Unit]()
    steps = {step.pk: step for step in progress.read_steps({step for step, _, _ in groups}, job)}
    for step, agent, count in groups:
        counts[Unit.of(steps[step], agent)] += count
    return Estimator(job).quote(counts)


def confirmations(job: Job) -> Iterator[ItemSpec]:
    if not progress.awaits_confirmation(job):
        return
    due = job.orders.current().filter(confirm=True, status=Status.WAITING, held=False)
    due = due.exclude(latest__outcome=Outcome.IN_REVIEW)
    for step in Step.objects.filter(orders__in=due).distinct():
        # By id, so that a run before the plan changed counts too.
        ran = set(step.orders.exclude(started=0).values_list("key", flat=True))
        these = _listed(due.filter(step=step))
        for again in (False, True):
            if orders := [order for order in these if (order.key in ran) == again]:
                yield _confirmation(step, orders, again)


def _confirmation(step: Step, orders: Sequence[Order], again: bool) -> ItemSpec:
    count = counted(len(orders), "order")
    last = Attempt.objects.filter(order__step=step, order__key=orders[0].key).last()
    ran = f" It already ran, and ended as {last.outcome}: look at what that did first." if last else ""
    return ItemSpec(
        Item.Kind.CONFIRM,
        step.wave,
        f"{step.name}:{again}",
        orders,
        title=f"{step.name} acts on the outside world, and {count} can start.{ran}",
        detail=(last and last.reason) or orders[0].task,
        answers=["confirm", "skip"],
        facts={"again": again},
        rests_on=[(order.pk, order.key, order.started, order.bases) for order in orders],
    )


def fan_outs(job: Job) -> Iterator[ItemSpec]:
    for step in (step for step in progress.special_steps(job) if step.current and step.problem):
        sources = _listed(job.orders.planned().filter(step__name__in=step.needs, status__in=WITH_RESULT))
        if all(order.approved for order in sources):
            yield ItemSpec(
                Item.Kind.FAILURE,
                step.wave,
                step.name,
                sources,
                title=f"The orders of {step.name} cannot be issued from what was approved.",
                detail=step.problem,
                answers=["retry", "skip"],
                facts={"fan_out": step.name},
            )


def _listed(orders: OrderQuerySet) -> list[Order]:
    return list(orders.light().order_by("position"))
