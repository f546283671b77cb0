"""A claim tests every limit at once, behind the gate, and gives a lease."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.db.models import DateTimeField, Q
from django.utils import timezone

from coordination import store
from coordination.bulk import insert
from coordination.gate import change, record
from coordination.line import holds, standing
from coordination.line.briefing import Manual, brief_for
from coordination.models import Attempt, Order, Step
from coordination.prepared import Arg, Prepared
from coordination.rules.briefs import Brief
from coordination.rules.status import Status, Trace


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


_ready_steps = Prepared(holds.ready_steps().filter(job__paused=False))
_running = Prepared(
    Attempt.objects.live().values_list(
        "job", "agent", "order__step", "order", "reserved", "stop", "order__redos"
    )
)
_candidates = Order.objects.filter(
    Q(not_before=None) | Q(not_before__lte=Arg("now", DateTimeField())), step=Arg("step"), status=Status.READY
).order_by("-urgent", "position", "pk")
_first, _first_many = Prepared(_candidates[:1]), Prepared(_candidates[:200])
_least_tried = Prepared(_candidates.order_by("started", "position")[:200])


def claim(claimant: Claimant) -> Claim | None:
    with change():
        order = next_order(claimant)
        return _lease(order, claimant) if order else None


def next_order(claimant: Claimant) -> Order | None:
    """Outside the gate, this is only a hint that a claim is worth trying."""
    ready = [
        step for step in _ready_steps() if claimant.job_id in (None, step.job_id) and claimant.can_run(step)
    ]
    if not ready:
        return None
    live = [Running(*row) for row in _running()]
    open_steps = [step for step in ready if _has_room(step, live)]

    # The job with the fewest slots in use goes first, so a large job cannot starve a small one.
    for job in sorted(
        {step.job for step in open_steps},
        key=lambda job: (sum(running.job == job.pk for running in live), job.changed_at),
    ):
        heads = [order for step in open_steps if step.job == job for order in _head(step, live)]
        if heads:
            return min(heads, key=_rank)
    return None


def _rank(order: Order) -> tuple[int, bool, int]:
    return order.started if _probing(order.step) else 0, not order.urgent, order.position


def _probing(step: Step) -> bool:
    """Orders take turns to try a provider that stays down, since one order may be what it fails on."""
    return step.agent is not None and step.agent.outages > 1


@dataclass(frozen=True)
class Running:
    job: int
    agent: int | None
    step: int
    order: int
    reserved: Decimal
    stop: str
    redos: int  # a redo for a changed premise runs alone, or another writer would change that again


def _has_room(step: Step, live: Sequence[Running]) -> bool:
    job, agent = step.job, step.agent
    in_job = [running for running in live if running.job == job.pk]
    if step.stopped or len(in_job) >= job.slots or any(running.redos for running in in_job):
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
    # Nearly always, the very first will do.
    for candidates in [_least_tried] if _probing(step) else [_first, _first_many]:
        for order in candidates(step=step.pk, now=timezone.now()):
            if order.redos and in_job:
                return
            if not _collides(order, in_job):
                order.job, order.step = step.job, step
                yield order
                return


def _collides(order: Order, live: Sequence[Running]) -> bool:
    """The queue keeps writers apart, but an attempt that was told to stop has left it, and may still run."""
    if any(running.order == order.pk for running in live):
        return True
    others = [running.order for running in live if running.stop or order.shared]
    if not others:
        return False
    writers = Order.objects.filter(pk__in=others, step__kind__in=Step.WORK).only("writes")
    return any(order.cell.overlaps(other.cell) for other in writers)


def _lease(order: Order, claimant: Claimant) -> Claim:
    job, step = order.job, order.step
    earlier = standing.traces_of(order) if order.started else []
    brief = brief_for(order, claimant.manual)
    attempt = Attempt(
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
    insert(attempt)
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
