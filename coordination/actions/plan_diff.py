"""Works out what submitting a plan would do: what is redone, new, kept and dropped, and at what cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal

from django.db.models import QuerySet

from coordination.actions.affected import affected_results
from coordination.actions.job_limits import Limits, limits_after
from coordination.actions.prepare_plan import Submission
from coordination.errors import BadInput
from coordination.models import Job, Order, Step
from coordination.orders import fanout, issuing
from coordination.plans.expand import PlannedOrder
from coordination.plans.spec import AgentSpec, Plan
from coordination.queries.estimates import at_cost, per_order, per_order_of_agent
from coordination.rules.effects import Effect, Extent
from coordination.rules.status import WITH_RESULT, Status
from coordination.rules.text import counted, some

RENAMED = "its id and its contents"
PARTS = {
    "task": "its task",
    "agent": "its agent",
    "needs": "what it needs",
    "cell": "its cell",
    "checks": "its checks",
    "inputs": "its input files",
}


@dataclass(frozen=True)
class PlanDiff:
    """What a submission would do to a job. A cost is None where it is not known."""

    opening: str
    limits: Limits
    redone: dict[str, list[str]] = field(default_factory=dict)  # the ids of orders, by what changed
    cost: Decimal | None = Decimal(0)
    new: int = 0  # also those that changed before any work on them
    new_cost: Decimal | None = Decimal(0)
    uncounted: list[str] = field(default_factory=list)  # steps whose orders are known only later
    kept: int = 0
    dropped: list[str] = field(default_factory=list)  # the ids of results that the plan no longer has
    dropped_approved: int = 0
    withdrawn: list[str] = field(default_factory=list)  # the same, of orders without a result
    downstream: int = 0  # kept results that are redone if what they started from comes out differently
    downstream_cost: Decimal | None = Decimal(0)

    @property
    def needs_consent(self) -> bool:
        """Whether work that was paid for would be paid for again."""
        return bool(self.redone or self.downstream)

    @property
    def redone_count(self) -> int:
        return sum(map(len, self.redone.values()))

    @property
    def dropped_count(self) -> int:
        return len(self.dropped) + len(self.withdrawn)

    @property
    def total_cost(self) -> Decimal | None:
        """The cost of the orders that are certain to run."""
        return None if self.cost is None or self.new_cost is None else self.cost + self.new_cost

    @property
    def effect(self) -> Effect:
        cost, further, budget = self.total_cost, self.downstream_cost, self.limits.budget
        extent = Extent(
            orders=self.redone_count + self.new + self.dropped_count,
            starts=self.redone_count + self.new,
            undoes=self.redone_count + len(self.dropped) + self.downstream,
            drops=len(self.withdrawn),
            cost=math.inf if cost is None or further is None else float(cost + further),
            budget=math.inf if budget is None else float(budget),
        )
        return Effect(str(self), extent)

    def __str__(self) -> str:
        return "\n".join(
            [*self._redoing(), *self.drops(), *self._others(), *self.limits.told(self.total_cost)]
        )

    def drops(self) -> Iterator[str]:
        """Yields the sentences about the orders that the plan no longer has."""
        if self.dropped:
            results = f"{counted(len(self.dropped), 'result')} ({self.dropped_approved:,} approved)"
            yield f"Drops {results} that the plan no longer has: {some(self.dropped, 3)}."
        if self.withdrawn:
            orders = counted(len(self.withdrawn), "order")
            yield f"Drops {orders} without a result: {some(self.withdrawn, 3)}."

    def _redoing(self) -> Iterator[str]:
        count = self.redone_count
        redone = f": {counted(count, 'order')} will be redone{at_cost(self.cost)}" if count else ""
        yield f"{self.opening}{redone}."
        for what, keys in self.redone.items():
            why = (
                "under new ids, in place of as many that go" if what == RENAMED else f"for a change in {what}"
            )
            yield f"  {len(keys):,} {why}: {some(keys, 3)}."

    def _others(self) -> Iterator[str]:
        if self.new:
            yield f"Adds {counted(self.new, 'new order')}{at_cost(self.new_cost)}."
        if self.uncounted:
            yield f"The orders of {some(self.uncounted)} come later, and are not counted."
        if self.kept:
            yield f"Keeps {counted(self.kept, 'order')}."
        if self.downstream:
            yield (
                f"{self.downstream:,} of those kept will be redone if what they start from comes out changed"
                f"{at_cost(self.downstream_cost)}."
            )


def diff_plan(job: Job | None, submission: Submission, keep: Collection[str] = ()) -> PlanDiff:
    """Describes what the submission would do to this job, or to none."""
    plan = submission.file.plan
    limits = limits_after(job, plan)
    if job is None:
        keys = [order.id for order in submission.expansion.orders]
        later = [step.id for step in submission.expansion.steps if step.deferred]
        cost = _cost(None, plan, keys)
        return PlanDiff("Starts a new job", limits, new=len(keys), new_cost=cost, uncounted=later)
    if not submission.changes(job):
        return PlanDiff("No order changes", limits, kept=job.orders.planned().count())
    return _count_orders(PlanDiff("The plan or its inputs changed", limits), job, submission, keep)


def _count_orders(blank: PlanDiff, job: Job, submission: Submission, keep: Collection[str]) -> PlanDiff:
    issued, unfinished = _steps_with(job.orders.planned()), _steps_with(job.orders.planned().unfinished())
    deferred = {step.id: set(step.sources) for step in submission.expansion.steps if step.deferred}
    due = {name for name in deferred.keys() - issued if deferred[name] <= issued - unfinished}
    fanned = _fan_out(job, submission, issued | due)
    planned_orders = [*submission.expansion.orders, *(order for order in fanned if order.step not in due)]
    matching = issuing.match(issuing.issued(job.steps.filter(kind=Step.Kind.PLAN)), planned_orders, keep)
    fresh = {order.id: order for order in matching.fresh}

    redone = defaultdict(list)
    for order in filter(_worked_on, matching.outdated):
        if planned := fresh.get(order.key):
            changed = [
                name for part, name in PARTS.items() if order.parts.get(part) != planned.parts.get(part)
            ]
            redone[" and ".join(changed) or "its settings"].append(order.key)

    # Results that go while new orders come are, as far as the bill goes, the same orders under new ids.
    known = {order.key for order in matching.outdated}
    gone = sorted((o for o in matching.outdated if o.key not in fresh), key=lambda order: order.position)
    renamed = dict(zip(filter(_worked_on, gone), (key for key in fresh if key not in known), strict=False))
    if renamed:
        redone[RENAMED] = list(renamed.values())

    # A step that fans out over unfinished work keeps its orders until that is approved.
    gone = [order for order in gone if order not in renamed]
    dropped = [order for order in gone if unfinished.isdisjoint(deferred.get(_step_of(order.key), ()))]
    again = {key for keys in redone.values() for key in keys}
    new = (fresh.keys() - again) | {order.id for order in fanned if order.step in due}
    at_stake = affected_results(job, submission, matching)
    plan = submission.file.plan
    return replace(
        blank,
        redone=dict(redone),
        cost=_cost(job, plan, again),
        new=len(new),
        new_cost=_cost(job, plan, new),
        uncounted=sorted(deferred.keys() - issued - due),
        kept=len(matching.kept) + len(gone) - len(dropped),
        dropped=[order.key for order in dropped if order.status in WITH_RESULT],
        dropped_approved=sum(order.approved for order in dropped),
        withdrawn=[order.key for order in dropped if order.status not in WITH_RESULT],
        downstream=len(at_stake),
        downstream_cost=_cost(job, plan, at_stake),
    )


def _fan_out(job: Job, submission: Submission, names: Collection[str]) -> list[PlannedOrder]:
    """Returns the orders that these deferred steps would get, if their sources stayed as they are."""
    plan, tree = submission.file.plan, submission.source.tree
    known = {order.id: order.digest for order in submission.expansion.orders}
    orders: list[PlannedOrder] = []
    for step in sorted(submission.expansion.steps, key=lambda step: step.wave):
        if step.deferred and step.id in names:
            try:
                new = fanout.expand_deferred(job, plan, step.id, tree, submission.read, known)
            except BadInput:
                continue  # it goes on the card when its turn comes
            known |= {order.id: order.digest for order in new}
            orders += new
    return orders


def _worked_on(order: Order) -> bool:
    return order.status in (*WITH_RESULT, Status.RUNNING) or order.used > 0


def _step_of(key: str) -> str:
    return key.partition("/")[0]


def _steps_with(orders: QuerySet[Order]) -> set[str]:
    return set(orders.values_list("step__name", flat=True).distinct())


def _cost(job: Job | None, plan: Plan, keys: Iterable[str]) -> Decimal | None:
    """Projects the cost of these orders of the plan, from what the job has paid for their like."""
    agents = {step.id: step.agent or "" for step in plan.steps}
    total = Decimal(0)
    for step, count in Counter(map(_step_of, keys)).items():
        spec = plan.agents[agents[step]]
        mean = _mean_cost(job, step, agents[step], spec) if job else None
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
