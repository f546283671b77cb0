"""Works out what follows from running orders again, from dropping them, and from approving them.

Every action on orders is described by adding up these parts, so a card, a page and a command say the same.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache

from coordination.models import Agent, Job, Order, Step
from coordination.orders import fanout
from coordination.queries import queues
from coordination.queries.dependents import Dependent, Dependents, by_step, next_in_line
from coordination.queries.estimates import Estimator, Unit, at_cost, past_budget
from coordination.rules.effects import Effect, Extent
from coordination.rules.status import DROPPED, WITH_RESULT, Status
from coordination.rules.text import counted, some


class Forecast:
    """The effects that actions would have on a job at one moment. It only reads."""

    def __init__(self, job: Job) -> None:
        self.job, self.dependents = job, Dependents(job)
        self._estimator = Estimator(job)
        self._fan_outs = cache(lambda step_ids: list(fanout.forecast(job, step_ids)))

    def steps_of(self, orders: Iterable[Order]) -> Counter[Step]:
        counts = Counter(order.step_id for order in orders)
        return Counter({step: counts[pk] for pk, step in self.dependents.steps(counts).items()})

    def units_of(self, orders: Iterable[Order], agent: str | None = None) -> Counter[Unit]:
        """Counts the orders for a quote: with their own agents, or all with this one."""
        counts = Counter((order.step_id, order.assigned_id, bool(order.parent_id)) for order in orders)
        steps, units = self.dependents.steps({step for step, _, _ in counts}), Counter[Unit]()
        for (step, assigned, child), count in counts.items():
            name = agent or (self.job.agents.get(pk=assigned).name if assigned else None)
            units[Unit.of(steps[step], name, child=child)] += count
        return units

    def run(self, sentence: str, counts: Mapping[Unit, int]) -> Effect:
        """Describes starting so many orders.

        `sentence` says so, and is ended with their cost.
        """
        return self._run(sentence, counts, self._estimator)

    def run_alternative(self, sentence: str, counts: Mapping[Unit, int]) -> Effect:
        """Describes starting the rest of a compared step. The sample's reviewer may have no price yet."""
        work = self._estimator.without_sample()
        if self._estimator.quote(counts) is not None or work.quote(counts) is None:
            return self.run(sentence, counts)
        return self._run(sentence, counts, work) + Effect("The sample's reviewer costs extra.")

    def _run(self, sentence: str, counts: Mapping[Unit, int], estimator: Estimator) -> Effect:
        cost, escalation = estimator.quote(counts), estimator.escalation(counts)
        warning = past_budget(self.job, cost or None)
        extent = Extent(starts=sum(counts.values()), cost=_figure(cost))
        effect = Effect(f"{sentence}{at_cost(cost)}.{warning}", extent, past_budget=bool(warning))
        return effect + Effect(str(escalation), escalation=escalation.extra)

    def rerun(self, sentence: str, orders: Sequence[Order], agent: Agent | None = None) -> Effect:
        """Describes giving these orders a new round, with their own agents or with this one."""
        results = [order for order in orders if order.status in WITH_RESULT]
        approved = sum(order.approved for order in results)
        lapses = f"That takes back the approval of {counted(approved, 'output')}." * bool(approved)
        own = Effect(lapses, Extent(orders=len(orders), undoes=len(results), approved=approved))
        back = self._revived(orders) + self.resumed(orders)
        run = self.run(sentence, self.units_of(orders, agent.name if agent else None))
        unable = Effect(queues.nobody_runs(self.job, agent) if agent else "")
        return run + unable + own + self.replaced(orders) + back

    def replaced(self, orders: Sequence[Order]) -> Effect:
        """Describes the work that is done again if these orders get other results."""
        built = self.dependents.built_on(orders, started_only=True)
        return self._redone([each for each in built if each.status in (*WITH_RESULT, Status.RUNNING)])

    def drop(self, sentence: str, orders: Sequence[Order]) -> Effect:
        """Describes skipping or cancelling these orders."""
        effect = Effect(f"{sentence}.", Extent(orders=len(orders), drops=len(orders)))
        if any(order.status == Status.RUNNING for order in orders):
            effect += Effect("That ends any attempt that still runs.")
        if lost := self.dependents.lost_with(orders):
            count, results = (
                by_step(lost).total(),
                by_step(e for e in lost if e.status in WITH_RESULT).total(),
            )
            were_done = f", {results:,} of them already done" if results else ""
            effect += Effect(
                f"Skipped along with that: {_of_steps(lost)}{were_done}.",
                Extent(drops=count - results, undoes=results),
            )
        effect += self._parents(orders)
        gone, built = set(map(id, lost)), self.dependents.built_on(orders)
        rest = [each for each in built if id(each) not in gone]
        effect += self._redone([each for each in rest if each.status in WITH_RESULT and each.held])
        waiting = [each for each in self.dependents.waiting_for(orders, queue=True) if id(each) not in gone]
        issued = self._issued(orders, warn=False)
        return effect + self._released(waiting, orders) + issued + self.resumed(orders)

    def approve(self, sentence: str, orders: Sequence[Order]) -> Effect:
        """Describes approving these orders' outputs."""
        released = self._released(self.dependents.waiting_for(orders), orders)
        return Effect(f"{sentence}.", Extent(orders=len(orders))) + released + self._issued(orders, warn=True)

    def released_by_pilot(self, orders: Sequence[Order], *, whole: bool = False) -> Effect:
        """Describes the orders that start once these outputs of a pilot are approved.

        Only single needs count, unless the pilot is the `whole` of what its step has left to run.
        """
        if whole:
            return self._released(self.dependents.waiting_for(orders), orders)
        waiting = next_in_line(self.dependents.waiting_for(orders))
        names = {step.name for step in self.steps_of(orders)}
        starting = [each for each in waiting if names.isdisjoint(each.step.needs)]
        return (
            self.run(f"Lets {_of_steps(starting)} start", _units(by_step(starting))) if starting else Effect()
        )

    def handed_in(self, order: Order) -> Effect:
        """Describes what a first result lets start: the next writers of its files, or its parent."""
        waiting = self.dependents.waiting_for([order], queue=True) if order.shared else []
        wave = order.step.wave_id
        writers = self._released([each for each in waiting if each.step.wave_id == wave], [order])
        return writers + self._parents([order])

    def resumed(self, orders: Sequence[Order]) -> Effect:
        """Describes the stopped steps that go on once these stuck orders are dealt with."""
        stuck = self.steps_of(order for order in orders if order.status == Status.STUCK)
        own = Counter(order.step_id for order in orders if order.status == Status.READY)
        rest = {s: s.orders.filter(status=Status.READY).count() - own[s.pk] for s in stuck if s.stopped}
        if not (counts := +Counter(rest)):
            return Effect()
        names = some(step.name for step in counts)
        return self.run(
            f"Then the rest of {names} goes on: {counted(counts.total(), 'order')}", _units(counts)
        )

    def _released(self, waiting: Sequence[Dependent], orders: Sequence[Order]) -> Effect:
        """Describes the waiting orders that can start next.

        It counts those that wait for more than these orders too, so no other answer makes it untrue.
        """
        if not (starting := next_in_line(waiting)):
            return Effect()
        counts, sentence = by_step(starting), f"Lets {_of_steps(starting)} start"
        if self._outstanding(counts, orders):
            sentence += (
                f" once the rest of what {'it needs' if counts.total() == 1 else 'they need'} is settled"
            )
        return self.run(sentence, _units(counts))

    def _issued(self, orders: Sequence[Order], *, warn: bool) -> Effect:
        """Describes the orders that later steps would issue from these orders' outputs."""
        effect = Effect()
        for step, count, remark in self._fan_outs(frozenset(order.step_id for order in orders)):
            sources = self.job.orders.planned().filter(step__name__in=step.needs)
            so_far = " from what is done so far" if sources.unfinished().exists() else ""
            if count:
                effect += self.run(
                    f"Issues {counted(count, 'order')} of {step}{so_far}", {Unit.of(step): count}
                )
                effect += Effect(remark)
            elif warn:
                why = f"But {step} cannot use them{so_far}: {remark}"
                effect += Effect(why if remark else f"Issues no order of {step}{so_far}.")
        return effect

    def _outstanding(self, steps: Iterable[Step], orders: Sequence[Order]) -> bool:
        """Returns whether these steps need whole steps with more to approve than these orders."""
        names = [name for step in steps for name in step.needs]
        needed = Order.objects.planned().filter(step__in=self.job.steps.filter(name__in=names))
        outstanding = needed.filter(approved=False, latest__approval=None).exclude(status__in=DROPPED)
        return not {order.pk for order in orders}.issuperset(
            outstanding.values_list("pk", flat=True)[: len(orders) + 1]
        )

    def _redone(self, worked: Sequence[Dependent]) -> Effect:
        if not worked:
            return Effect()
        counts, approved = by_step(worked), by_step(each for each in worked if each.decided).total()
        cost = self._estimator.quote(_units(counts))
        among = f", {approved:,} of them approved," if approved else ""
        return Effect(
            f"If that changes what they started from, {_of_steps(worked)}{among} "
            f"will be redone{at_cost(cost)}.",
            Extent(undoes=counts.total(), cost=_figure(cost), approved=approved),
        )

    def _parents(self, orders: Sequence[Order]) -> Effect:
        count = len({order.parent_id for order in orders} - {None, *(order.pk for order in orders)})
        return Effect(
            f"Then {counted(count, 'parent order')} can go on." if count else "", Extent(starts=count)
        )

    def _revived(self, orders: Sequence[Order]) -> Effect:
        built = self.dependents.built_on([order for order in orders if order.status in DROPPED])
        skipped = [each for each in built if each.status == Status.SKIPPED and not each.decided]
        return Effect(f"That brings back {_of_steps(skipped)}." if skipped else "")


def _units(counts: Mapping[Step, int]) -> dict[Unit, int]:
    return {Unit.of(step): count for step, count in counts.items()}


def _of_steps(dependents: Sequence[Dependent]) -> str:
    counts = by_step(dependents)
    return f"{counted(counts.total(), 'order')} of {some(step.name for step in counts)}"


def _figure(cost: Decimal | None) -> float:
    return math.inf if cost is None else round(float(cost), 6)
