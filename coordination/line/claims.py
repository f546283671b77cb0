"""A claim tests every limit at once, behind the gate, and gives a lease."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.db.models import Q
from django.utils import timezone

from coordination import store
from coordination.gate import change, record
from coordination.line import holds, standing
from coordination.line.briefing import Manual, brief_for
from coordination.models import Attempt, Order, Step
from coordination.rules.briefs import Brief
from coordination.rules.status import Trace


@dataclass(frozen=True)
class Claimant:
    """A worker, as far as claims know it."""

    name: str
    lease: float  # seconds
    job_id: int | None = None  # the only job that it takes
    can_run: Callable[[Step], bool] = lambda step: True
    manual: Manual = lambda spec, tools: ""


@dataclass(frozen=True)
class Claim:
    attempt: Attempt
    brief: Brief


def claim(claimant: Claimant) -> Claim | None:
    with change():
        order = next_order(claimant)
        return _lease(order, claimant) if order else None


def next_order(claimant: Claimant) -> Order | None:
    """Outside the gate, this is only a hint that a claim is worth trying."""
    steps = holds.ready_steps().filter(job__paused=False)
    if claimant.job_id:
        steps = steps.filter(job=claimant.job_id)
    ready = [step for step in steps if claimant.can_run(step)]
    if not ready:
        return None
    live = [
        Running(*row)
        for row in Attempt.objects.live().values_list(
            "job", "agent", "order__step", "order", "reserved", "stop", "order__redos"
        )
    ]
    open_steps = [step for step in ready if _has_room(step, live)]

    # The job with the fewest slots in use goes first, so a large job cannot starve a small one.
    for job in sorted(
        {step.job for step in open_steps},
        key=lambda job: (sum(running.job == job.pk for running in live), job.changed_at),
    ):
        heads = [order for step in open_steps if step.job == job for order in _head(step, live)]
        if heads:
            return min(heads, key=lambda order: (not order.urgent, order.position))
    return None


@dataclass(frozen=True)
class Running:
    job: int
    agent: int | None
    step: int
    order: int
    reserved: Decimal
    stop: str
    alone: bool  # it is redone for a changed premise, and another writer would change that again


def _has_room(step: Step, live: Sequence[Running]) -> bool:
    job, agent = step.job, step.agent
    in_job = [running for running in live if running.job == job.pk]
    if step.stopped or len(in_job) >= job.slots or any(running.alone for running in in_job):
        return False
    if agent is None:
        return True
    if agent.broken or (agent.paused_until and agent.paused_until > timezone.now()):
        return False
    slots = 1 if agent.outages else agent.spec.slots  # one attempt finds out whether an outage is over
    if slots and sum(running.agent == agent.pk for running in in_job) >= slots:
        return False
    if job.budget is not None and step.reservation is None and any(r.step == step.pk for r in in_job):
        return False  # one at a time, until an attempt has shown what it costs
    return holds.affordable(step, sum((running.reserved for running in in_job), Decimal(0)))


def _head(step: Step, live: Sequence[Running]) -> Iterator[Order]:
    """The step's first order that may start, if there is one."""
    in_job = [running for running in live if running.job == step.job_id]
    due = Q(not_before=None) | Q(not_before__lte=timezone.now())
    candidates = step.orders.filter(due, status="ready").order_by("-urgent", "position")
    while order := candidates.first():
        if order.redos and in_job:
            return
        if not _collides(order, in_job):
            order.job = step.job
            yield order
            return
        candidates = candidates.exclude(pk=order.pk)


def _collides(order: Order, live: Sequence[Running]) -> bool:
    """The queue keeps writers apart, but an attempt that was told to stop has left it, and may still run."""
    if any(running.order == order.pk for running in live):
        return True
    others = [running.order for running in live if running.stop or order.shared]
    writers = Order.objects.filter(pk__in=others, step__kind__in=Step.WORK).only("writes")
    return bool(others) and any(order.cell.overlaps(other.cell) for other in writers)


def _lease(order: Order, claimant: Claimant) -> Claim:
    job, step = order.job, order.step
    earlier = standing.traces(Q(order=order))[order.pk] if order.started else []
    brief = brief_for(order, claimant.manual)
    attempt = Attempt.objects.create(
        job=job,
        order=order,
        agent=step.agent,
        number=order.started + 1,
        round=order.round,
        bases=order.bases,
        brief=store.put(brief.text.encode()),
        worker=claimant.name,
        lease_until=timezone.now() + timedelta(seconds=claimant.lease),
        reserved=step.reservation or 0,
    )
    evidence = [*earlier, Trace(attempt.pk, attempt.outcome)]
    standing.restate(order, evidence, started=attempt.number, turn=order.turn or attempt.pk, confirmed=False)
    record(
        job,
        "attempt.started",
        order,
        claimant.name,
        serial=order.pk,
        attempt=attempt.pk,
        number=attempt.number,
        order_digest=order.digest,
        brief=attempt.brief,
    )
    return Claim(attempt, brief)
