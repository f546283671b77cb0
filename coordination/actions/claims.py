"""Leases ready orders to workers. A claim tests every limit at once, under the lock."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from coordination.actions.build_brief import Manual, briefs_for
from coordination.db import change, sql, store
from coordination.db.bulk import create_all, save_all
from coordination.db.events import record_event
from coordination.db.locking import NO_JOB, locked, try_lock, try_lock_first
from coordination.models import Attempt, Job, Order, Route
from coordination.orders import statuses, stored
from coordination.queries import occupancy, progress
from coordination.queries.occupancy import Occupancy
from coordination.rules.briefs import Brief
from coordination.rules.status import Trace

STARTING = ("started", "turn", "confirmed")
FAR = 200  # how many more of a route's orders are looked at, if the first ones cannot start

DUE = "(not_before IS NULL OR not_before <= :now)"
# The jobs with a ready order.
READY_JOBS = f"""
SELECT * FROM coordination_job job WHERE NOT paused AND finished_at IS NULL
AND (SELECT id FROM {progress.IN_JOB.format("job.id", "'ready'")} {progress.BY_RANK} LIMIT 1) IS NOT NULL
"""
# Those that a claim will probably choose from, likeliest first. A right guess saves it choosing twice.
LIKELY_JOBS = f"""{READY_JOBS.replace("SELECT *", "SELECT id")}
ORDER BY (SELECT count(*) FROM coordination_attempt WHERE job_id = job.id AND outcome = 'running'), changed_at
"""
# A job's queue.
FIRST_OF_JOB = f"""
SELECT * FROM {progress.IN_JOB.format(":job", "'ready'")} AND {DUE} {progress.BY_RANK} LIMIT :count
"""

READY = f"SELECT * FROM coordination_order WHERE step_id = :step AND status = 'ready' AND {{}} AND {DUE}"
TO_OWN_AGENT, TO_OTHER_AGENT = "agent_id IS NULL", "agent_id = :other"
# A route's queue. This is the order of the index `order_next`, so only `count` rows are read.
FIRST_OF_ROUTE = f"{READY} ORDER BY agent_id, urgent DESC, position, id LIMIT :count"
# Its queue while its provider is down. This sorts all the ready orders, once for each pause.
LEAST_TRIED = f"{READY} ORDER BY started, position LIMIT :count"


@dataclass(frozen=True)
class Claimant:
    """A worker, as far as claims know it."""

    name: str
    lease: float  # seconds
    job_id: int | None = None  # the only job that it takes
    can_run: Callable[[Route], bool] = lambda route: True
    manual: Manual = lambda spec, tools: ""


@dataclass(frozen=True)
class Claim:
    attempt: Attempt
    brief: Brief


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
    ready = sql.instances(Job, READY_JOBS)
    jobs = [job for job in ready if claimant.job_id in (None, job.pk) and job.pk not in busy]
    taken = occupancy.by_job() if jobs else {}
    queues = {job: _startable(job, taken[job.pk], claimant, count) for job in jobs}
    chosen: list[Order] = []
    while queues and len(chosen) < count:
        # The job with the fewest slots in use goes first, so a large job cannot starve a small one.
        job = min(queues, key=lambda job: (len(taken[job.pk].orders), job.changed_at))
        if not taken[job.pk].is_full(job) and (order := next(queues[job], None)):
            chosen.append(order)
            taken[job.pk].add(order)
        else:
            del queues[job]
    return chosen


def _startable(job: Job, taken: Occupancy, claimant: Claimant, count: int) -> Iterator[Order]:
    """Yields the job's orders by rank, each if it may start beside what is `taken` by then.

    Nearly always the job's very first orders will do. Only if they do not is each ready route looked at.
    """

    def is_open(route: Route) -> bool:
        return taken.has_room(route) and claimant.can_run(route)

    def on(route: Route, order: Order) -> Order:
        order.job, order.step, order.agent = job, route.step, route.agent if route.other_id else None
        return order

    def of_route(route: Route) -> Iterator[Order]:
        statement = LEAST_TRIED if _probing(route) else FIRST_OF_ROUTE
        statement = statement.format(TO_OTHER_AGENT if route.other_id else TO_OWN_AGENT)
        ids = {"step": route.step.pk, "other": route.other_id}
        for most in (count, count + FAR):
            if is_open(route):
                for order in sql.instances(Order, statement, **ids, now=timezone.now(), count=most):
                    yield on(route, order)

    first = sql.instances(Order, FIRST_OF_JOB, job=job.pk, now=timezone.now(), count=count)
    steps = progress.read_steps((order.step_id for order in first), job)
    routes = progress.read_routes({(order.step_id, order.agent_id) for order in first}, steps)
    for order in first:
        route = routes.get((order.step_id, order.agent_id))
        if not route or _probing(route) or order.redos or not is_open(route) or taken.collides(order):
            break
        yield on(route, order)
    else:
        return

    behind_a_redo: set[int] = set()
    for order in heapq.merge(*map(of_route, progress.ready_routes(job.pk)), key=_rank):
        if order.redos and taken.orders:  # it runs alone, and the rest of its step lets the slots drain
            behind_a_redo.add(order.step_id)
        if order.step_id not in behind_a_redo and is_open(order.route) and not taken.collides(order):
            yield order


def _rank(order: Order) -> tuple[int, bool, int]:
    return order.started if _probing(order.route) else 0, not order.urgent, order.position


def _probing(route: Route) -> bool:
    """Returns whether the route's provider stays down.

    Its orders then take turns to try it, since one order may be what it fails on.
    """
    return route.agent is not None and route.agent.outages > 1


def _lease(orders: Sequence[Order], claimant: Claimant) -> list[Claim]:
    """Starts an attempt of each order, with its brief."""
    traces = stored.traces_of([order for order in orders if order.started])
    briefs = briefs_for(orders, claimant.manual)
    names = store.put_all(brief.text.encode() for brief in briefs)
    attempts = [
        Attempt(
            job=order.job,
            order=order,
            agent=order.route.agent,
            number=order.started + 1,
            round=order.round,
            bases=order.bases,
            brief=brief,
            worker=claimant.name,
            lease_until=timezone.now() + timedelta(seconds=claimant.lease),
            reserved=order.route.reservation or 0,
        )
        for order, brief in zip(orders, names, strict=True)
    ]
    create_all(attempts)
    _take_turns(attempts)
    for attempt in attempts:
        traces[attempt.order_id].append(Trace(attempt.pk, attempt.outcome))
        start(attempt)
    statuses.refresh_statuses(orders, traces, *STARTING)
    return list(map(Claim, attempts, briefs))


def _take_turns(attempts: Sequence[Attempt]) -> None:
    """Puts off the next start of each agent that has limits for a minute."""
    now = timezone.now()
    for agent, count in Counter(attempt.agent for attempt in attempts).items():
        if agent and agent.spec.is_paced:
            agent.next_start = max(agent.next_start or now, now) + agent.spacing() * count
            save_all([agent], "next_start")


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
        agent=attempt.agent and attempt.agent.name,
    )
