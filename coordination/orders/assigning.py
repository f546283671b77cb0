"""Says which of a plan's agents a person may give orders to, in place of their step's."""

from collections.abc import Sequence

from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Agent, Job, Order, Step
from coordination.plans.spec import Plan
from coordination.rules.text import quote, some, suggest


def find_agent(job: Job, name: str | None, orders: Sequence[Order]) -> Agent | None:
    """Returns the agent of this name, or None for no name. Refuses one that cannot do these orders."""
    if not name:
        return None
    plan = store.plan(job)
    if name not in plan.agents:
        hint = suggest(name, plan.agents) or f" It has {some(plan.agents, 8)}."
        raise BadInput(f"The plan has no agent {quote(name)}.{hint}")
    if why := _why_not(plan, name, _steps(orders), orders):
        raise Refused(why)
    return job.agents.get(name=name)


def other_agents(job: Job, orders: Sequence[Order]) -> list[str]:
    """Returns the agents that could do these orders, but for one that they would all go to anyway."""
    plan = store.plan(job)
    if len(plan.agents) < 2 or not orders:
        return []
    steps = _steps(orders)
    usual: set[int | None] = set()
    for step, assigned in {(steps[order.step_id], order.assigned_id) for order in orders}:
        usual.update([assigned] if assigned else [step.agent_id, *step.fallbacks])
    others = (agent.name for agent in job.agents.order_by("name") if {agent.pk} != usual)
    return [name for name in others if name in plan.agents and not _why_not(plan, name, steps, orders)]


def _steps(orders: Sequence[Order]) -> dict[int, Step]:
    return Step.objects.in_bulk({order.step_id for order in orders})


def _why_not(plan: Plan, name: str, steps: dict[int, Step], orders: Sequence[Order]) -> str:
    """Says why the agent cannot be given these orders. The text is empty if it can."""
    for step in steps.values():
        if step.kind == Step.Kind.TRIAL:
            return f"{step} tries one alternative, so it keeps its agent."
        if step.kind == Step.Kind.LANE or step.agent_id is None:
            return f"{step} improves on a score, so it keeps its agent."
    confirmed = {step.confirm for step in plan.all_steps if name in step.agents}
    if confirmed == {True} and not all(order.confirm for order in orders):
        return f"{name} acts on the outside world, so it runs only the orders of a confirm step."
    if plan.agents[name].only_replies:
        for order in (o for o in orders if o.writes and not len(o.writes) == len(o.cell.literals) == 1):
            return f"{name} is a model without tools, whose reply is one file. {order} may write several."
    return ""
