"""Says whether a job's limits let one more attempt start, beside those that run or are about to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal

from django.utils import timezone

from coordination.db import sql
from coordination.models import Agent, Job, Order, Route, Step
from coordination.models.fields import money
from coordination.queries import progress
from coordination.rules.cells import Index
from coordination.rules.rates import START_AHEAD

# Every attempt that holds a slot.
RUNNING = """
SELECT attempt.job_id, o.id, o.step_id, attempt.agent_id, attempt.reserved, o.redos, attempt.stop
FROM coordination_attempt attempt JOIN coordination_order o ON o.id = attempt.order_id
WHERE attempt.outcome = 'running'
"""


class Occupancy:
    """What one job's attempts take up. It only grows, so what it has turned down stays turned down."""

    def __init__(self) -> None:
        self.orders: set[int] = set()
        self._routes: set[tuple[int, int | None]] = set()
        self._agents: Counter[int | None] = Counter()
        self._starting: Counter[int | None] = Counter()
        self._reserved = Decimal(0)
        self._alone = False  # a redo for a stale read runs alone, or another writer would change that again
        self._cells, self._stopping = _Cells(), _Cells()

    def add(self, order: Order) -> None:
        """Counts an order that is about to start."""
        route = order.route
        self._starting[route.agent_id] += 1
        self.count(order.pk, order.step_id, route.agent_id, route.reservation or 0, order.redos)

    def count(
        self, order: int, step: int, agent: int | None, reserved: float | Decimal, redos: int, stop: str = ""
    ) -> None:
        """Counts an attempt, from the columns of `RUNNING`."""
        self.orders.add(order)
        self._routes.add((step, agent))
        self._agents[agent] += 1
        self._reserved += money(reserved)
        self._alone |= bool(redos)
        self._cells.add(order)
        if stop:
            self._stopping.add(order)

    def is_full(self, job: Job) -> bool:
        return len(self.orders) >= job.slots or self._alone

    def has_room(self, route: Route) -> bool:
        """Returns whether the job's and the agent's limits let another attempt start by this route."""
        return self.has_slot(route) and (route.agent is None or self._has_turn(route.agent))

    def _has_turn(self, agent: Agent) -> bool:
        if not agent.spec.is_paced:
            return True
        if agent.spec.tokens_per_minute and not agent.request_tokens and self._agents[agent.pk]:
            return False  # one at a time, until a request has shown its size
        now = timezone.now()
        start = max(agent.next_start or now, now) + agent.spacing() * self._starting[agent.pk]
        return max(start, agent.next_request or now) <= now + START_AHEAD

    def has_slot(self, route: Route) -> bool:
        """Is `has_room`, but leaves out the agent's limits for a minute."""
        job, step, agent = route.job, route.step, route.agent
        if step.stopped or self.is_full(job):
            return False
        if agent is None:
            return True
        if agent.broken or (agent.paused_until and agent.paused_until > timezone.now()):
            return False
        slots = 1 if agent.outages else agent.slots  # one attempt finds out whether an outage is over
        if slots and self._agents[agent.pk] >= slots:
            return False
        if job.budget is not None and route.reservation is None and (step.pk, agent.pk) in self._routes:
            return False  # one at a time, until an attempt has shown what it costs
        return progress.affordable(route, self._reserved)

    def collides(self, order: Order) -> bool:
        """Returns whether an attempt has this order, or a cell that overlaps its own.

        The queue keeps writers apart, but an attempt that was told to stop has left it, and may still run.
        """
        cells = self._cells if order.shared else self._stopping
        return order.pk in self.orders or cells.overlap(order.writes)


class _Cells:
    """The cells of some orders, which are read when they are first asked about."""

    def __init__(self) -> None:
        self._unread: list[int] = []
        self._index: Index[bool] = Index()

    def add(self, order_id: int) -> None:
        self._unread.append(order_id)

    def overlap(self, patterns: Iterable[str]) -> bool:
        if self._unread:
            writers = Order.objects.filter(pk__in=self._unread, step__kind__in=Step.WORK)
            for writes in writers.values_list("writes", flat=True):
                for pattern in writes:
                    self._index.put(pattern, True)
            self._unread = []
        return any(any(self._index.overlapping(pattern)) for pattern in patterns)


def by_job() -> dict[int, Occupancy]:
    """Returns what the running attempts take up, by their job's id."""
    found: dict[int, Occupancy] = defaultdict(Occupancy)
    for job, *attempt in sql.rows(RUNNING):
        found[job].count(*attempt)
    return found
