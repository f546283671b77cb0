"""Finds the orders that an action on some others would reach."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Count, Q

from coordination.models import Job, Order, Step
from coordination.rules.queue import QueuePlace
from coordination.rules.reach import Reach, step_of
from coordination.rules.status import DROPPED, WITH_RESULT, Status

STATE = ("status", "held", "pilot", "confirm", "decided")


class Dependent(NamedTuple):
    """One order or, with no id, all of a step's orders that are alike and need only whole steps."""

    step: Step
    status: str
    held: bool
    pilot: bool
    confirm: bool
    decided: bool  # a person accepted its result, or dropped it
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

    def __init__(self, job: Job, *, started_only: bool = False) -> None:
        """With `started_only` it reads no order that has yet to run, which in a large job is most."""
        self.job, self._started_only = job, started_only
        self._loaded: dict[frozenset[int], list[Dependent]] = {}

    @cached_property
    def steps(self) -> dict[int, Step]:
        steps = self.job.steps.select_related("wave", "agent").order_by("wave__number", "position")
        return {step.pk: step for step in steps}

    def waiting_for(self, orders: Sequence[Order], *, queue: bool = False) -> list[Dependent]:
        """Returns the waiting orders that need these or write after them, also by way of accepted results."""
        reached = self._reached(orders, lambda each: each.status in WITH_RESULT and each.decided, queue=queue)
        return [each for each in reached if each.status == Status.WAITING]

    def built_on(self, orders: Sequence[Order]) -> list[Dependent]:
        """Returns every order that starts from these, directly or not."""
        return list(self._reached(orders, lambda each: True, queue=True))

    def lost_with(self, orders: Sequence[Order]) -> list[Dependent]:
        """Returns the orders that are skipped if these are: they need one, or a step left with nothing."""
        kept = self.job.orders.planned().exclude(status__in=DROPPED).values_list("step").annotate(Count("pk"))
        left = Counter(dict(kept.order_by()))
        left.subtract(order.step_id for order in orders if not order.parent_id)
        keys, emptied, lost = {order.key for order in orders}, set[str](), []
        members = defaultdict(list)
        for each in self._after(orders):
            members[each.step].append(each)
        for step in self.steps.values():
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
        self, orders: Sequence[Order], passes_on: Callable[[Dependent], bool], *, queue: bool
    ) -> Iterator[Dependent]:
        """Yields the orders that depend on these, in the order in which the job runs.

        `queue` includes the next writers of one wave.
        """
        reach = Reach()

        def add(step: Step, key: str, writes: Sequence[str], place: QueuePlace) -> None:
            reach.add(key or step.name, writes, place if queue else QueuePlace.last_in(place.wave))
            if step.kind == Step.Kind.REPAIR:
                reach.add_steps(other.name for other in self.steps.values() if other.wave_id == step.wave_id)

        for order in (order for order in orders if not order.parent_id):
            step = self.steps[order.step_id]
            passed_over = order.status in (Status.STUCK, *DROPPED)
            place = (QueuePlace.last_in if passed_over else order.queue_place)(step.wave.number)
            add(step, order.key, order.writes if order.shared else (), place)
        for each in self._after(orders):
            if reach.reaches([*each.step.needs, *each.needs], each.writes, each.place):
                yield each
                if passes_on(each):
                    add(each.step, each.key, each.writes, each.place)

    def _after(self, orders: Sequence[Order]) -> Iterator[Dependent]:
        """Returns the other orders that could depend on these."""
        step_ids, own = frozenset(order.step_id for order in orders), {order.pk for order in orders}
        if not orders:
            return iter(())
        if step_ids not in self._loaded:
            self._loaded[step_ids] = sorted(self._load(step_ids), key=lambda each: each.place)
        return (each for each in self._loaded[step_ids] if each.id not in own)

    def _load(self, step_ids: frozenset[int]) -> Iterator[Dependent]:
        """Reads the orders that could depend on these steps. Most are alike, so the database counts those."""
        wave = min(self.steps[pk].wave.number for pk in step_ids)
        later = [pk for pk, step in self.steps.items() if step.wave.number > wave]
        decided = Q(latest__approval__isnull=False) | Q(dropped_by__isnull=False)
        orders = self.job.orders.planned().annotate(decided=decided).order_by()
        if self._started_only:
            orders = orders.filter(started__gt=0)
        own = (*STATE, "step", "pk", "key", "needs", "writes", "shared", "turn", "position")
        special = Q(shared=True) | Q(step__in=later) & ~Q(needs=[])
        rows: list[Mapping[str, Any]] = list(orders.filter(special).values(*own))
        needed = {step_of(key) for row in rows for key in row["needs"]}
        singly = [pk for pk in later if pk in step_ids or self.steps[pk].name in needed]
        rows += orders.filter(step__in=singly).exclude(special).values(*own)
        for row in rows:
            step = self.steps[row["step"]]
            place = QueuePlace.of(step.wave.number, row["turn"], row["pilot"], row["position"])
            writes = row["writes"] if row["shared"] else ()
            yield _dependent(
                step, row, id=row["pk"], key=row["key"], needs=row["needs"], writes=writes, place=place
            )
        rest = orders.filter(step__in=set(later) - set(singly)).exclude(special)
        for group in rest.values("step", *STATE).annotate(number=Count("pk")):
            step = self.steps[group["step"]]
            yield _dependent(step, group, number=group["number"], place=QueuePlace.last_in(step.wave.number))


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
