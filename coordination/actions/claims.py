"""Leases ready orders to workers. A claim tests every limit at once, under the lock."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from django.utils import timezone

from coordination.actions.build_brief import Manual, briefs_for
from coordination.db import change, sql, store
from coordination.db.bulk import create_all
from coordination.db.events import record_event
from coordination.db.locking import NO_JOB, locked, try_lock, try_lock_first
from coordination.models import Attempt, Order, Step
from coordination.models.fields import money
from coordination.orders import statuses
from coordination.queries import progress
from coordination.rules.briefs import Brief
from coordination.rules.status import Trace

STARTING = ("started", "turn", "confirmed")
FAR = 200  # how many of a step's orders are looked at, if the first ones cannot start

# Every attempt that holds a slot, with the columns of `Running`.
RUNNING = """
SELECT attempt.job_id, attempt.agent_id, o.step_id, o.id, attempt.reserved, attempt.stop, o.redos
FROM coordination_attempt attempt JOIN coordination_order o ON o.id = attempt.order_id
WHERE attempt.outcome = 'running'
"""

# The jobs that a claim will probably choose from, likeliest first. A right guess saves it choosing twice.
LIKELY_JOBS = f"""
SELECT id FROM coordination_job job WHERE NOT paused AND finished_at IS NULL
AND EXISTS (SELECT 1 FROM coordination_step step WHERE job_id = job.id AND {progress.FIRST_READY} IS NOT NULL)
ORDER BY (SELECT count(*) FROM coordination_attempt WHERE job_id = job.id AND outcome = 'running'), changed_at
"""

READY = """
SELECT * FROM coordination_order
WHERE step_id = :step AND status = 'ready' AND (not_before IS NULL OR not_before <= :now)
"""
# A step's queue. This is the order of the index `order_next`, so only `count` rows are read.
FIRST_READY = f"{READY} ORDER BY urgent DESC, position, id LIMIT :count"
# Its queue while its provider is down. This sorts all the ready orders, once for each pause.
LEAST_TRIED = f"{READY} ORDER BY started, position LIMIT :count"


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


class Running(NamedTuple):
    job: int
    agent: int | None
    step: int
    order: int
    reserved: Decimal
    stop: str
    redos: int  # a redo for a stale read runs alone, or another writer would change that again


def claim(claimant: Claimant, count: int = 1) -> list[Claim]:
    """Leases at most `count` orders to the claimant. It passes over jobs that another change holds."""
    with locked(claimant.job_id or NO_JOB):
        try_lock_first(LIKELY_JOBS)
        busy: set[int] = set()
        while True:
            orders = next_orders(claimant, count, busy)
            if not (unlocked := change.current().lacks(order.job_id for order in orders)):
                return _lease(orders, claimant)
            busy |= try_lock(unlocked)  # and choose again: these were read without their jobs' locks


def next_orders(claimant: Claimant, count: int, busy: Collection[int] = ()) -> list[Order]:
    """Returns up to `count` orders that may all start now, of jobs other than the `busy` ones.

    Outside the lock, this is only a hint that a claim is worth trying.
    """
    ready = [
        step
        for step in progress.ready_steps(claimant.job_id)
        if not step.job.paused and step.job_id not in busy and claimant.can_run(step)
    ]
    live = _running() if ready else []

    @cache
    def read(statement: str, step: Step, count: int) -> list[Order]:
        return sql.instances(Order, statement, step=step.pk, now=timezone.now(), count=count)

    def queue(step: Step) -> Iterator[Order]:
        """Yields the step's ready orders, reading few at first: nearly always, the very first will do."""
        if _probing(step):
            yield from read(LEAST_TRIED, step, FAR)
        else:
            yield from read(FIRST_READY, step, count)
            yield from read(FIRST_READY, step, FAR)

    chosen: list[Order] = []
    while len(chosen) < count and (order := _next(ready, live, queue)):
        chosen.append(order)
        step = order.step
        reserved = step.reservation or Decimal(0)
        live.append(Running(step.job_id, step.agent_id, step.pk, order.pk, reserved, "", order.redos))
    return chosen


def _running() -> list[Running]:
    return [
        Running(job, agent, step, order, money(reserved), stop, redos)
        for job, agent, step, order, reserved, stop, redos in sql.rows(RUNNING)
    ]


def _next(
    ready: Sequence[Step], live: Sequence[Running], queue: Callable[[Step], Iterable[Order]]
) -> Order | None:
    """Returns the order to start next, if any.

    The job with the fewest slots in use goes first, so a large job cannot starve a small one.
    """
    open_steps = [step for step in ready if _has_room(step, live)]
    for job in sorted(
        {step.job for step in open_steps},
        key=lambda job: (sum(running.job == job.pk for running in live), job.changed_at),
    ):
        heads = (_head(step, queue(step), live) for step in open_steps if step.job == job)
        if first := min(filter(None, heads), key=_rank, default=None):
            return first
    return None


def _rank(order: Order) -> tuple[int, bool, int]:
    return order.started if _probing(order.step) else 0, not order.urgent, order.position


def _probing(step: Step) -> bool:
    """Returns whether the step's provider stays down.

    Its orders then take turns to try it, since one order may be what it fails on.
    """
    return step.agent is not None and step.agent.outages > 1


def _has_room(step: Step, live: Sequence[Running]) -> bool:
    """Returns whether the job's and the agent's limits let another attempt of the step start."""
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
    return progress.affordable(step, sum((running.reserved for running in in_job), Decimal(0)))


def _head(step: Step, queue: Iterable[Order], live: Sequence[Running]) -> Order | None:
    """Returns the step's first order that may start."""
    in_job = [running for running in live if running.job == step.job_id]
    for order in queue:
        if order.redos and in_job:
            break
        if not _collides(order, in_job):
            order.job, order.step = step.job, step
            return order
    return None


def _collides(order: Order, live: Sequence[Running]) -> bool:
    """Returns whether a running attempt has this order, or a cell that overlaps its own.

    The queue keeps writers apart, but an attempt that was told to stop has left it, and may still run.
    """
    if any(running.order == order.pk for running in live):
        return True
    others = [running.order for running in live if running.stop or order.shared]
    if not others:
        return False
    writers = Order.objects.filter(pk__in=others, step__kind__in=Step.WORK).only("writes")
    return any(order.cell.overlaps(other.cell) for other in writers)


def _lease(orders: Sequence[Order], claimant: Claimant) -> list[Claim]:
    """Starts an attempt of each order, with its brief."""
    traces = statuses.traces_of([order for order in orders if order.started])
    briefs = briefs_for(orders, claimant.manual)
    names = store.put_all(brief.text.encode() for brief in briefs)
    attempts = [
        Attempt(
            job=order.job,
            order=order,
            agent=order.step.agent,
            number=order.started + 1,
            round=order.round,
            bases=order.bases,
            brief=brief,
            worker=claimant.name,
            lease_until=timezone.now() + timedelta(seconds=claimant.lease),
            reserved=order.step.reservation or 0,
        )
        for order, brief in zip(orders, names, strict=True)
    ]
    create_all(attempts)
    for attempt in attempts:
        traces[attempt.order_id].append(Trace(attempt.pk, attempt.outcome))
        start(attempt)
    statuses.refresh_statuses(orders, traces, *STARTING)
    return list(map(Claim, attempts, briefs))


def start(attempt: Attempt) -> None:
    """Records the attempt's start, and sets the `STARTING` fields of its order."""
    order = attempt.order
    order.started, order.turn, order.confirmed = attempt.number, order.turn or attempt.pk, False
    record_event(
        order.job,
        "attempt.started",
        order,
        attempt.author or attempt.worker,
        serial=order.pk,
        attempt=attempt.pk,
        number=attempt.number,
        order_digest=order.digest,
        brief=attempt.brief,
    )
