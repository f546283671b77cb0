"""Finds the orders that an action on some others would reach."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet

from coordination.db import store
from coordination.models import Job, Order, Step
from coordination.plans.waves import plan_steps
from coordination.rules.queue import QueuePlace
from coordination.rules.reach import Reach, step_of
from coordination.rules.status import DROPPED, PASSED_OVER, WITH_RESULT, Status

STATE = ("status", "held", "pilot", "confirm", "decided", "has_run")


class Dependent(NamedTuple):
    """One order or, with no id, all of a step's orders that are alike and need only whole steps."""

    step: Step
    status: str
    held: bool
    pilot: bool
    confirm: bool
    decided: bool  # a person accepted its result, or dropped it
    has_run: bool
    place: QueuePlace
    number: int = 1
    id: int | None = None
    key: str = ""
    needs: Sequence[str] = ()
    writes: Sequence[str] = ()  # left empty where no other cell overlaps it


def by_step(dependents: Iterable[Dependent]) -> Counter[Step]:
    counts: Counter[Step] = Counter()
    for each in dependents:
        counts[each.step] += each.number
    return counts


class Dependents:
    """A job's dependencies at one moment. It reads each row once."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._steps: dict[int, Step] = {}
        self._load, self._near = cache(self._read), cache(self._only_dependents)

    def steps(self, ids: Collection[int]) -> dict[int, Step]:
        """Returns these steps, each with its wave and its agent."""
        if unread := set(ids) - self._steps.keys():
            self._read_steps(self.job.steps.filter(pk__in=unread))
        return {pk: self._steps[pk] for pk in ids}

    def _read_steps(self, steps: QuerySet[Step]) -> list[Step]:
        ordered = steps.select_related("wave", "agent").order_by("wave__number", "position")
        return [self._steps.setdefault(step.pk, step) for step in ordered]

    @cached_property
    def _all_steps(self) -> list[Step]:
        return self._read_steps(self.job.steps.all())

    def waiting_for(self, orders: Sequence[Order], *, queue: bool = False) -> list[Dependent]:
        """Returns the waiting orders that need these or write after them, also by way of accepted results."""
        candidates = self._after(orders, far=queue)
        reached = self._reached(orders, candidates, _is_accepted, queue=queue)
        return [each for each in reached if each.status == Status.WAITING]

    def built_on(self, orders: Sequence[Order], *, started_only: bool = False) -> list[Dependent]:
        """Returns every order that starts from these, directly or not, or only those that have run."""
        candidates = self._after(orders, far=not started_only)
        candidates = [each for each in candidates if each.has_run or not started_only]
        return list(self._reached(orders, candidates, lambda each: True, queue=True))

    def lost_with(self, orders: Sequence[Order]) -> list[Dependent]:
        """Returns the orders that are skipped if these are: they need one, or a step left with nothing."""
        kept = self.job.orders.planned().exclude(status__in=DROPPED).values_list("step").annotate(Count("pk"))
        left = Counter(dict(kept.order_by()))
        left.subtract(order.step_id for order in orders if not order.parent_id)
        keys, emptied, lost = {order.key for order in orders}, set[str](), []
        members = defaultdict(list)
        for each in self._after(orders):
            members[each.step].append(each)
        for step in self._all_steps:
            starved = not emptied.isdisjoint(step.needs)
            for each in members[step]:
                if each.status not in DROPPED and (starved or not keys.isdisjoint(each.needs)):
                    lost.append(each)
                    keys.add(each.key)
                    left[step.pk] -= each.number
            if starved or left.get(step.pk) == 0:
                emptied.add(step.name)
        return lost

    def ids(self, dependents: Iterable[Dependent]) -> Iterator[int]:
        for each in dependents:
            alike = each.step.orders.planned().filter(status=each.status)
            yield from [each.id] if each.id else alike.values_list("pk", flat=True)

    def _reached(
        self,
        orders: Sequence[Order],
        candidates: Sequence[Dependent],
        passes_on: Callable[[Dependent], bool],
        *,
        queue: bool,
    ) -> Iterator[Dependent]:
        """Yields the candidates that depend on these orders, in the order in which the job runs.

        `queue` includes the next writers of one wave.
        """
        if not candidates:
            return
        reach, steps = Reach(), self.steps({order.step_id for order in orders})
        by_id = any(each.needs for each in candidates)

        def add(step: Step, key: str, writes: Sequence[str], place: QueuePlace) -> None:
            reach.add(key or step.name, writes, place if queue else QueuePlace.last_in(place.wave))
            if step.kind == Step.Kind.REPAIR:
                reach.add_steps(other.name for other in self._all_steps if other.wave_id == step.wave_id)

        own = [order for order in orders if not order.parent_id]
        for step in map(steps.__getitem__, {order.step_id for order in own}):
            add(step, "", (), QueuePlace.last_in(step.wave.number))
        for order in (order for order in own if by_id or order.shared):
            step = steps[order.step_id]
            place = (QueuePlace.last_in if order.status in PASSED_OVER else order.queue_place)(
                step.wave.number
            )
            add(step, order.key, order.writes if order.shared else (), place)
        for each in candidates:
            if reach.reaches([*each.step.needs, *each.needs], each.writes, each.place):
                yield each
                if passes_on(each):
                    add(each.step, each.key, each.writes, each.place)

    def _after(self, orders: Sequence[Order], *, far: bool = True) -> list[Dependent]:
        """Returns the other orders that could depend on these.

        Without `far`, it may leave out those that do so only by way of an order that has not run.
        """
        if not orders:
            return []
        step_ids = frozenset(order.step_id for order in orders)
        far = far or any(order.shared for order in orders)
        candidates = self._load(step_ids, None if far else self._near(step_ids))
        own = {order.pk for order in orders} if any(each.id for each in candidates) else set()
        return [each for each in candidates if each.id not in own]

    def _only_dependents(self, step_ids: frozenset[int]) -> frozenset[int] | None:
        """Returns the steps that name these in the plan, unless work that has run could lead beyond them."""
        steps = self.steps(step_ids).values()
        if any(step.kind != Step.Kind.PLAN for step in steps):
            return None
        names = {name for step in steps for name in _named_by(self.job.plan).get(step.name, ())}
        near = frozenset(step.pk for step in self._read_steps(self.job.steps.filter(name__in=names)))
        return None if Order.objects.filter(step__in=near, started__gt=0).exists() else near

    def _read(self, step_ids: frozenset[int], near: frozenset[int] | None) -> list[Dependent]:
        """Reads the orders of the steps `near` these, or else all that could depend on them, by their places.

        Most are alike, so the database counts those.
        """
        orders = Order.objects.planned().filter(step__in=near or ())
        later = near or frozenset()
        if near is None:
            wave = min(step.wave.number for step in self.steps(step_ids).values())
            later = frozenset(step.pk for step in self._all_steps if step.wave.number > wave)
            orders = self.job.orders.planned()
        decided = Q(latest__approval__isnull=False) | Q(dropped_by__isnull=False)
        orders = orders.annotate(decided=decided, has_run=Q(started__gt=0)).order_by()
        own = (*STATE, "step", "pk", "key", "needs", "writes", "shared", "turn", "position")
        special = Q(shared=True) | Q(step__in=later) & ~Q(needs=[])
        rows: list[Mapping[str, Any]] = list(orders.filter(special).values(*own))
        needed = {step_of(key) for row in rows for key in row["needs"]}
        singly = {pk for pk in later if pk in step_ids or self._steps[pk].name in needed}
        if singly:
            rows += orders.filter(step__in=singly).exclude(special).values(*own)
        found = []
        for row in rows:
            step = self._steps[row["step"]]
            place = QueuePlace.of(step.wave.number, row["turn"], row["pilot"], row["position"])
            writes = row["writes"] if row["shared"] else ()
            found.append(
                _dependent(
                    step, row, id=row["pk"], key=row["key"], needs=row["needs"], writes=writes, place=place
                )
            )
        rest = orders.filter(step__in=later - singly).exclude(special)
        for group in rest.values("step", *STATE).annotate(number=Count("pk")):
            step = self._steps[group["step"]]
            place = QueuePlace.last_in(step.wave.number)
            found.append(_dependent(step, group, number=group["number"], place=place))
        return sorted(found, key=lambda each: each.place)


@lru_cache(maxsize=32)
def _named_by(plan: str) -> dict[str, list[str]]:
    """Returns, for each step of the plan with this digest, those that need it or some of its orders."""
    found = defaultdict(list)
    for step in plan_steps(store.plan(Job(plan=plan))):
        for name in {*step.parents, *step.needs}:
            found[name].append(step.id)
    return found


def _is_accepted(each: Dependent) -> bool:
    return each.status in WITH_RESULT and each.decided


def _dependent(step: Step, row: Mapping[str, Any], **more: Any) -> Dependent:
    return Dependent(step, **{name: row[name] for name in STATE}, **more)


def next_in_line(waiting: Sequence[Dependent]) -> list[Dependent]:
    """Returns those that can start together: not behind another of them, a pilot or a confirmation."""
    names, keys = {each.step.name for each in waiting}, {each.key for each in waiting}
    return [
        each
        for each in waiting
        if names.isdisjoint(each.step.needs)
        and keys.isdisjoint(each.needs)
        and not each.confirm
        and (each.pilot or not each.step.piloting)
    ]
