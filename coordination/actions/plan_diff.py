"""Works out what submitting a plan would do: what is redone, new, kept and dropped, and at what cost."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain

from django.db.models import QuerySet

from coordination.actions.affected import affected_results
from coordination.actions.job_limits import Limits, limits_after
from coordination.actions.prepare_plan import Submission
from coordination.actions.projections import cost_of
from coordination.actions.recheck_report import RecheckReport
from coordination.errors import BadInput
from coordination.models import Job, Order, Step
from coordination.orders import fanout, issuing
from coordination.orders.amendments import Amendment
from coordination.orders.matching import match
from coordination.plans.expand import PlannedOrder
from coordination.plans.kept_checks import with_kept
from coordination.queries.estimates import at_cost
from coordination.review import rechecks, reviewer_changes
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
    recheck: RecheckReport = field(default_factory=RecheckReport)  # its failures are among those redone
    amendments: list[Amendment] = field(default_factory=list, repr=False)
    rechecked: rechecks.RecheckResults = field(default_factory=rechecks.RecheckResults, repr=False)
    kept_checks: list[str] = field(default_factory=list)  # a sentence for each that comes or goes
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
        costs = [self.cost, self.new_cost, self.recheck.readings_cost]
        return None if None in costs else sum(filter(None, costs), Decimal(0))

    @property
    def effect(self) -> Effect:
        cost, further, budget = self.total_cost, self.downstream_cost, self.limits.budget
        extent = Extent(
            orders=self.redone_count + self.new + self.dropped_count + len(self.restored),
            starts=self.redone_count + self.new + self.readings_restarted + self.recheck.readings,
            undoes=self.redone_count + len(self.dropped) + len(self.reverted) + self.downstream,
            drops=len(self.withdrawn),
            cost=math.inf if cost is None or further is None else float(cost + further),
            budget=math.inf if budget is None else float(budget),
        )
        return Effect(str(self), extent)

    def __str__(self) -> str:
        checks = chain(self.kept_checks, self.recheck.told())
        parts = [self._redoing(), checks, self.drops(), self._restoring(), self._others(), self._readings()]
        return "\n".join(chain(*parts, self.limits.told(self.total_cost)))

    def consequences(self) -> Iterator[str]:
        """Yields what a change of checks alone does, beyond what its re-check's summary says."""
        yield from chain(self.recheck.others(), self._restoring(), self._readings())
        if self.downstream:
            results = counted(self.downstream, "result")
            yield f"{results} will be redone if what they start from changes{at_cost(self.downstream_cost)}."
        if self.total_cost or self.total_cost is None:
            yield " ".join(self.limits.told(self.total_cost))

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
        cost = cost_of(None, plan, keys)
        return PlanDiff("Starts a new job", limits, new=len(keys), new_cost=cost, uncounted=later)
    blank = PlanDiff("No order changes", limits, removed_files=submission.removed_files(job))
    if not submission.changes(job):
        return replace(blank, kept=job.orders.planned().count())
    blank = replace(
        blank, opening="The plan or its inputs changed", kept_checks=list(_kept_checks(submission))
    )
    return _count_orders(blank, job, submission, keep)


def _kept_checks(submission: Submission) -> Iterator[str]:
    before, after, plan = submission.kept_before, submission.kept, submission.written
    yield from (f"Keeps a check on {each.step}: {each}" for each in after if each not in before)
    for each in (each for each in before if each not in after):
        pasted = any(step.id == each.step for step in plan.steps) and not with_kept(plan, [each])[1]
        yield f"{'The plan takes over' if pasted else 'Removes'} the check kept on {each.step}: {each}"


def _count_orders(blank: PlanDiff, job: Job, submission: Submission, keep: Collection[str]) -> PlanDiff:
    issued, unfinished = _steps_with(job.orders.planned()), _steps_with(job.orders.planned().unfinished())
    deferred = {step.id: set(step.sources) for step in submission.expansion.steps if step.deferred}
    due = {name for name in deferred.keys() - issued if deferred[name] <= issued - unfinished}
    fanned = _fan_out(job, submission, issued | due)
    planned_orders = [*submission.expansion.orders, *(order for order in fanned if order.step not in due)]
    stored = issuing.issued(job.steps.filter(kind=Step.Kind.PLAN))
    matching = match(stored, planned_orders, keep)
    fanning = match(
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

    plan = submission.file.plan
    rechecked = rechecks.judge(matching.amendments, submission.verdicts)
    recheck = RecheckReport.of(rechecked, job, plan)
    failed = [each.amendment.order for each, _ in rechecked.failed]
    if failed:
        redone[PARTS["checks"]] += recheck.failed
    rejoining = [order for each in rechecked.restored if (order := each.amendment.order).turn is None]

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
    at_stake = affected_results(job, submission, matching, [*failed, *rejoining])
    needs_consent = bool(redone or replaces or at_stake or recheck.readings)
    if restored:
        returning = replace(matching, fresh=[*matching.fresh, *restored])
        at_stake = affected_results(job, submission, returning, [*failed, *rejoining])
    restarted, withdrawn = reviewer_changes.count(job, plan, [*matching.outdated, *failed])
    return replace(
        blank,
        redone=dict(redone),
        cost=cost_of(job, plan, again),
        new=len(new),
        new_cost=cost_of(job, plan, new),
        uncounted=sorted(deferred.keys() - issued - due),
        kept=len(matching.kept.keys() - recheck.failed.keys() - {o.id for o in restored})
        + len(gone)
        - len(dropped),
        reverted=reverted,
        returned=[*(order.id for order in restored if order.id not in outdated), *fanning.kept],
        dropped=[order.key for order in dropped if order.status in WITH_RESULT],
        dropped_approved=sum(order.approved for order in dropped),
        withdrawn=[order.key for order in dropped if order.status not in WITH_RESULT],
        downstream=len(at_stake),
        downstream_cost=cost_of(job, plan, at_stake),
        readings_restarted=restarted,
        readings_withdrawn=withdrawn,
        recheck=recheck,
        amendments=matching.amendments,
        rechecked=rechecked,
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
