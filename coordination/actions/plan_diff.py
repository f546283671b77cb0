"""Works out what submitting a plan would do: what is redone, new, kept and dropped, and at what cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain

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
from coordination.review import reviewer_changes
from coordination.rules.effects import Effect, Extent
from coordination.rules.reach import step_of
from coordination.rules.status import WITH_RESULT, Status
from coordination.rules.text import counted, some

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
    reverted: list[str] = field(default_factory=list)  # the ids of orders that go back to an earlier result
    returned: list[str] = field(default_factory=list)  # the ids of dropped results that come back
    dropped: list[str] = field(default_factory=list)  # the ids of results that the plan no longer has
    dropped_approved: int = 0
    withdrawn: list[str] = field(default_factory=list)  # the same, of orders without a result
    downstream: int = 0  # kept results that are redone if what they started from comes out differently
    downstream_cost: Decimal | None = Decimal(0)
    readings_restarted: int = 0  # of those without a verdict, since their reviewer changes
    readings_withdrawn: int = 0  # the same, since they have no reviewer now
    removed_files: list[str] = field(default_factory=list)
    needs_consent: bool = False  # work that was paid for is paid for again, or gives way to new orders

    @property
    def redone_count(self) -> int:
        return sum(map(len, self.redone.values()))

    @property
    def dropped_count(self) -> int:
        return len(self.dropped) + len(self.withdrawn)

    @property
    def restored(self) -> list[str]:
        """The ids of the orders that get a result which the job had before."""
        return [*self.reverted, *self.returned]

    @property
    def total_cost(self) -> Decimal | None:
        """The cost of the orders that are certain to run."""
        return None if self.cost is None or self.new_cost is None else self.cost + self.new_cost

    @property
    def effect(self) -> Effect:
        cost, further, budget = self.total_cost, self.downstream_cost, self.limits.budget
        extent = Extent(
            orders=self.redone_count + self.new + self.dropped_count + len(self.restored),
            starts=self.redone_count + self.new + self.readings_restarted,
            undoes=self.redone_count + len(self.dropped) + len(self.reverted) + self.downstream,
            drops=len(self.withdrawn),
            cost=math.inf if cost is None or further is None else float(cost + further),
            budget=math.inf if budget is None else float(budget),
        )
        return Effect(str(self), extent)

    def __str__(self) -> str:
        parts = [self._redoing(), self.drops(), self._restoring(), self._others(), self._readings()]
        return "\n".join(chain(*parts, self.limits.told(self.total_cost)))

    def drops(self) -> Iterator[str]:
        """Yields the sentences about the orders and files that the job will no longer have."""
        if self.dropped:
            results = f"{counted(len(self.dropped), 'result')} ({self.dropped_approved:,} approved)"
            yield f"Drops {results} that the plan no longer has: {some(self.dropped, 3)}."
        if self.withdrawn:
            orders = counted(len(self.withdrawn), "order")
            yield f"Drops {orders} without a result: {some(self.withdrawn, 3)}."
        if self.removed_files:
            files = counted(len(self.removed_files), "file")
            yield f"Removes {files} from the job: {some(self.removed_files, 8)}."

    def _redoing(self) -> Iterator[str]:
        count = self.redone_count
        redone = f": {counted(count, 'order')} will be redone{at_cost(self.cost)}" if count else ""
        yield f"{self.opening}{redone}."
        for what, keys in self.redone.items():
            yield f"  {len(keys):,} for a change in {what}: {some(keys, 3)}."

    def _restoring(self) -> Iterator[str]:
        if len(self.reverted) == 1:
            yield f"{self.reverted[0]} goes back to its earlier result."
        elif self.reverted:
            yield f"{len(self.reverted):,} orders go back to their earlier results: {some(self.reverted, 3)}."
        if count := len(self.returned):
            verb = "comes" if count == 1 else "come"
            yield f"{counted(count, 'dropped result')} {verb} back: {some(self.returned, 3)}."

    def _readings(self) -> Iterator[str]:
        if self.readings_restarted:
            yield f"Runs {counted(self.readings_restarted, 'pending reading')} again, under the changed plan."
        if self.readings_withdrawn:
            readings = counted(self.readings_withdrawn, "pending reading")
            yield f"Withdraws {readings}, as the plan no longer has that reviewer."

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
    blank = PlanDiff("No order changes", limits, removed_files=submission.removed_files(job))
    if not submission.changes(job):
        return replace(blank, kept=job.orders.planned().count())
    return _count_orders(replace(blank, opening="The plan or its inputs changed"), job, submission, keep)


def _count_orders(blank: PlanDiff, job: Job, submission: Submission, keep: Collection[str]) -> PlanDiff:
    issued, unfinished = _steps_with(job.orders.planned()), _steps_with(job.orders.planned().unfinished())
    deferred = {step.id: set(step.sources) for step in submission.expansion.steps if step.deferred}
    due = {name for name in deferred.keys() - issued if deferred[name] <= issued - unfinished}
    fanned = _fan_out(job, submission, issued | due)
    planned_orders = [*submission.expansion.orders, *(order for order in fanned if order.step not in due)]
    stored = issuing.issued(job.steps.filter(kind=Step.Kind.PLAN))
    matching = issuing.match(stored, planned_orders, keep)
    fanning = issuing.match(
        (order for order in stored if step_of(order.key) in due), [o for o in fanned if o.step in due]
    )
    fresh = {order.id: order for order in matching.fresh}

    redone = defaultdict(list)
    for order in filter(_worked_on, matching.outdated):
        if planned := fresh.get(order.key):
            changed = [
                name for part, name in PARTS.items() if order.parts.get(part) != planned.parts.get(part)
            ]
            redone[" and ".join(changed) or "its settings"].append(order.key)

    outdated = {order.key for order in matching.outdated}
    restored = [o for o in planned_orders if o.id in matching.kept and matching.kept[o.id].superseded]
    reverted = [order.id for order in restored if order.id in outdated]
    gone = sorted((o for o in matching.outdated if o.key not in fresh), key=lambda order: order.position)
    # Work that goes while new orders come may be the same work under new ids, and so paid for twice.
    replaces = any(map(_worked_on, gone)) and not outdated.issuperset(fresh)

    # A step that fans out over unfinished work keeps its orders until that is approved.
    leaving = {order.key for order in gone}.difference(reverted)
    gone = [order for order in gone if order.key in leaving]
    dropped = [order for order in gone if unfinished.isdisjoint(deferred.get(step_of(order.key), ()))]
    again = {key for keys in redone.values() for key in keys}
    new = (fresh.keys() - again) | {order.id for order in fanning.fresh}

    # Undoing a change takes no consent of its own, but what was built without its results is still counted.
    at_stake = affected_results(job, submission, matching)
    needs_consent = bool(redone or replaces or at_stake)
    if restored:
        at_stake = affected_results(job, submission, replace(matching, fresh=[*matching.fresh, *restored]))
    plan = submission.file.plan
    restarted, withdrawn = reviewer_changes.count(job, plan, matching.outdated)
    return replace(
        blank,
        redone=dict(redone),
        cost=_cost(job, plan, again),
        new=len(new),
        new_cost=_cost(job, plan, new),
        uncounted=sorted(deferred.keys() - issued - due),
        kept=len(matching.kept) - len(restored) + len(gone) - len(dropped),
        reverted=reverted,
        returned=[*(order.id for order in restored if order.id not in outdated), *fanning.kept],
        dropped=[order.key for order in dropped if order.status in WITH_RESULT],
        dropped_approved=sum(order.approved for order in dropped),
        withdrawn=[order.key for order in dropped if order.status not in WITH_RESULT],
        downstream=len(at_stake),
        downstream_cost=_cost(job, plan, at_stake),
        readings_restarted=restarted,
        readings_withdrawn=withdrawn,
        needs_consent=needs_consent,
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


def _steps_with(orders: QuerySet[Order]) -> set[str]:
    return set(orders.values_list("step__name", flat=True).distinct())


def _cost(job: Job | None, plan: Plan, keys: Iterable[str]) -> Decimal | None:
    """Projects the cost of these orders of the plan, from what the job has paid for their like."""
    agents = {step.id: step.agent or "" for step in plan.steps}
    total = Decimal(0)
    for step, count in Counter(map(step_of, keys)).items():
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
