"""Projects what a plan's orders will cost, before it is submitted."""

from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal

from coordination.models import Job, Step
from coordination.plans.spec import AgentSpec, Plan
from coordination.queries.estimates import per_order, per_order_of_agent
from coordination.rules.reach import step_of


def cost_of(job: Job | None, plan: Plan, keys: Iterable[str]) -> Decimal | None:
    """Projects the cost of these orders of the plan, from what the job has paid for their like."""
    agents = {step.id: step.agent or "" for step in plan.steps}
    return _total(job, plan, Counter((step, agents[step]) for step in map(step_of, keys)))


def cost_of_readings(job: Job, plan: Plan, counts: Mapping[str, int]) -> Decimal | None:
    """Projects the cost of having so many outputs of each step reviewed."""
    readers = {step.id: step.review.agent for step in plan.steps if step.review}
    return _total(job, plan, {(f"{Step.Kind.REVIEW}:{step}", readers[step]): n for step, n in counts.items()})


def cost_of_sample(job: Job, plan: Plan, counts: Mapping[int, int]) -> Decimal | None:
    """Projects the cost of having the sample's reviewer read so many outputs of each wave."""
    reader = plan.sample.reviewer or ""
    return _total(job, plan, {(f"{Step.Kind.READING}:{wave}", reader): n for wave, n in counts.items()})


def _total(job: Job | None, plan: Plan, counts: Mapping[tuple[str, str], int]) -> Decimal | None:
    """Adds up so many orders of each step and agent. None is not known."""
    total = Decimal(0)
    for (step, agent), count in counts.items():
        spec = plan.agents[agent]
        mean = _mean_cost(job, step, agent, spec) if job else None
        if mean is None and not spec.command:
            return None
        total += (mean or 0) * count
    return total


def _mean_cost(job: Job, step_name: str, agent_name: str, spec: AgentSpec) -> Decimal | None:
    """Returns what the job has paid per order of this step or agent, with the same model.

    What another model has cost says nothing about this one.
    """
    step = job.steps.filter(name=step_name).select_related("agent").first()
    if step and (step.agent is None or _same_model(step.agent.spec, spec)):
        return per_order(step)
    agent = job.agents.filter(name=agent_name).first()
    return per_order_of_agent(agent.pk) if agent and _same_model(agent.spec, spec) else None


def _same_model(one: AgentSpec, other: AgentSpec) -> bool:
    return (one.preset, one.model) == (other.preset, other.model)
