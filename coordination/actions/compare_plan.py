"""Compares a submission with its job, to find what is redone, new, kept and dropped."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from django.db.models import QuerySet

from coordination.actions.affected import affected_results
from coordination.actions.job_limits import limits_after
from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.actions.recheck_report import RecheckReport
from coordination.errors import BadInput
from coordination.models import Job, Order, Step
from coordination.orders import fanout, issuing
from coordination.orders.matching import match
from coordination.plans.expand import PlannedOrder
from coordination.plans.kept_checks import with_kept
from coordination.queries.estimates import Estimator, Unit, units_of
from coordination.queries.kept_checks import written_plan
from coordination.review import rechecks, reviewer_changes
from coordination.rules.alternatives import without_placeholders
from coordination.rules.files import digest
from coordination.rules.reach import step_of
from coordination.rules.status import WITH_RESULT, Status

PARTS = {
    "task": "its task",
    "agent": "its agent",
    "needs": "what it needs",
    "cell": "its cell",
    "checks": "its checks",
    "inputs": "its input files",
}


def diff_plan(job: Job | None, submission: Submission, keep: Collection[str] = ()) -> PlanDiff:
    """Describes what the submission would do to this job, or to none."""
    plan = submission.file.plan
    limits = limits_after(job, plan)
    if job is None:
        later = [step.id for step in submission.expansion.steps if step.deferred]
        to_run = without_placeholders(order.id for order in submission.expansion.orders)
        cost = Estimator(None, plan).quote(units_of(to_run))
        return PlanDiff(
            "Starts a new job", limits, new=len(to_run), new_cost=cost, to_run=to_run, uncounted=later
        )
    blank = PlanDiff("No order changes", limits, removed_files=submission.removed_files(job))
    if not submission.changes(job):
        return replace(blank, kept=job.orders.planned().counted(job).count())
    blank = replace(blank, opening=_opening(job, submission), kept_checks=list(_kept_checks(submission)))
    return _count_orders(blank, job, submission, keep)


def _opening(job: Job, submission: Submission) -> str:
    same = submission.written == written_plan(job) and digest(submission.encoded[1]) == job.source
    if same and submission.kept != submission.kept_before:
        return "The kept checks changed"
    return "The plan or its inputs changed"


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
    stored = issuing.issued(job.steps.filter(kind__in=Step.FROM_PLAN))
    matching = match(stored, planned_orders, keep)
    fanning = match(
        (order for order in stored if step_of(order.key) in due), [o for o in fanned if o.step in due]
    )
    fresh = {order.id: order for order in matching.fresh}

    redone = defaultdict(list)
    for order in filter(_worked_on, matching.outdated):
        if planned := fresh.get(order.key):
            redone[_cause(order, planned)].append(order.key)

    plan = submission.file.plan
    estimator = Estimator(job, plan)
    names = dict(job.agents.filter(name__in=plan.agents).values_list("pk", "name"))
    assigned = {key: names[o.assigned_id] for key, o in matching.kept.items() if o.assigned_id in names}
    rechecked = rechecks.judge(matching.amendments, submission.verdicts)
    recheck = RecheckReport.of(rechecked, estimator, plan, assigned)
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
    to_run = without_placeholders(again | new)
    kept = matching.kept.keys() - recheck.failed.keys() - {order.id for order in restored}
    kept &= without_placeholders(order.id for order in planned_orders)

    # Undoing a change takes no consent of its own, but what was built without its results is still counted.
    at_stake = affected_results(job, submission, matching, [*failed, *rejoining])
    sampled = reviewer_changes.added_for_tolerance(job, plan, [*matching.outdated, *failed])
    needs_consent = bool(redone or replaces or at_stake or recheck.readings or sampled)
    if restored:
        returning = replace(matching, fresh=[*matching.fresh, *restored])
        at_stake = affected_results(job, submission, returning, [*failed, *rejoining])
    readings = {Unit.added(Step.Kind.READING, w, plan.sample.reviewer or ""): n for w, n in sampled.items()}
    restarted, withdrawn = reviewer_changes.count(job, plan, [*matching.outdated, *failed])
    return replace(
        blank,
        redone=dict(redone),
        by_hand=[o.key for o in [*matching.outdated, *failed] if o.key in again and _done_by_hand(o)],
        cost=estimator.quote(units_of(again & to_run, assigned)),
        new=len(new & to_run),
        unstarted=len(new & to_run & outdated),
        new_cost=estimator.quote(units_of(new & to_run)),
        to_run=to_run,
        escalation=estimator.escalation(units_of(to_run, assigned)),
        uncounted=sorted(deferred.keys() - issued - due),
        kept=len(kept) + len(gone) - len(dropped),
        held=matching.held,
        reverted=reverted,
        returned=[*(order.id for order in restored if order.id not in outdated), *fanning.kept],
        dropped=[order.key for order in dropped if order.status in WITH_RESULT],
        dropped_approved=sum(order.approved for order in dropped),
        withdrawn=[order.key for order in dropped if order.status not in WITH_RESULT],
        downstream=len(at_stake),
        downstream_cost=estimator.quote(units_of(at_stake, assigned)),
        readings_restarted=restarted,
        readings_withdrawn=withdrawn,
        readings_added=sampled.total(),
        readings_added_cost=estimator.quote(readings),
        recheck=recheck,
        amendments=matching.amendments,
        rechecked=rechecked,
        needs_consent=needs_consent,
    )


def _cause(order: Order, planned: PlannedOrder) -> str:
    """Names the parts of an order whose change has it redone."""
    changed = [part for part in PARTS if order.parts.get(part) != planned.parts.get(part)]
    if "inputs" in changed and any("input" in check for check in planned.checks):
        changed = [part for part in changed if part != "checks"]  # that part covers the check's input too
    return " and ".join(PARTS[part] for part in changed) or "its settings"


def _fan_out(job: Job, submission: Submission, names: Collection[str]) -> list[PlannedOrder]:
    """Returns the orders that these deferred steps would get, if their sources stayed as they are."""
    plan, tree = submission.file.plan, submission.source.tree
    known = {order.id: order.digest for order in submission.expansion.orders}
    orders: list[PlannedOrder] = []
    for step in sorted(submission.expansion.steps, key=lambda step: step.wave):
        if step.deferred and step.id in names:
            try:
                new = fanout.expand_deferred(job, plan, step.id, tree, submission.read, known).orders
            except BadInput:
                continue  # it goes on the card when its turn comes
            known |= {order.id: order.digest for order in new}
            orders += new
    return orders


def _worked_on(order: Order) -> bool:
    return order.status in (*WITH_RESULT, Status.RUNNING) or order.used > 0


def _done_by_hand(order: Order) -> bool:
    return order.status in WITH_RESULT and bool(order.latest and order.latest.author)


def _steps_with(orders: QuerySet[Order]) -> set[str]:
    return set(orders.values_list("step__name", flat=True).distinct())
