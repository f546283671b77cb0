"""Prices every quote. docs/prices.md gives the method."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache, cached_property
from typing import NamedTuple, Self

from django.db.models import F, Q, QuerySet
from django.db.models.lookups import LessThan

from coordination.db import store
from coordination.models import Agent, Attempt, Job, Order, Step
from coordination.models.fields import money
from coordination.plans.means import FREE, Guess, Mean, Spent, measured, priced, repriced, weighted
from coordination.plans.spec import AgentSpec, Plan, StepSpec
from coordination.plans.spec.plan import SampleSpec
from coordination.plans.waves import plan_steps
from coordination.queries.spending import readings_per_order, spending
from coordination.rules import sampling
from coordination.rules.inference import Inference
from coordination.rules.outcomes import Outcome
from coordination.rules.reach import step_of
from coordination.rules.text import dollars, some

Kind = Step.Kind
READINGS = (Kind.REVIEW, Kind.READING, Kind.CHECK_TEST, Kind.SEARCH)
OWN = Q(order__parent=None) | Q(order__step__kind=Kind.LANE)  # a child's cost is part of its parent's
# A twentieth of the orders, in runs, since every twentieth could meet only one of a step's languages.
PART = Q(LessThan(F("pk") % 997, 50))
ENOUGH = 1000  # rounds, for an average to stand for the whole step


class Unit(NamedTuple):
    """Orders that cost alike. The job need not have their step yet."""

    step: str  # its name, such as "translate" or "review:translate"
    agents: tuple[str, ...] = ()  # by name, in the order of trying; for a plan's step, its own by default
    child: bool = False

    @classmethod
    def of(cls, step: Step, agent: str | None = None, *, child: bool = False) -> Self:
        """Returns the unit of the step's orders or, with `agent`, of those that go to that one alone."""
        agent = agent or (step.agent.name if step.agent and step.kind not in Step.FROM_PLAN else None)
        return cls(step.name, (agent,) if agent else (), child and step.kind != Kind.LANE)

    @classmethod
    def added(cls, kind: Kind, subject: object, agent: str) -> Self:
        """Returns the unit of a step that `issuing.added_step` makes."""
        return cls(f"{kind}:{subject}", (agent,))


class Escalation(NamedTuple):
    """What lists of agents can add to a quote. As text, it is the sentence that follows the quote."""

    agents: Sequence[str] = ()  # those that take over
    quoted: Decimal = FREE
    most: Decimal | None = FREE  # if every order uses all its attempts; None is not known

    @property
    def extra(self) -> float:
        return math.inf if self.most is None else float(self.most - self.quoted)

    def __str__(self) -> str:
        if not self.extra:
            return ""
        cost = f"can reach {dollars(self.most)}" if self.most else "costs more, by a sum not known yet"
        return f"If failures go to {some(self.agents)}, it {cost}."


def units_of(keys: Iterable[str], assigned: Mapping[str, str] = {}) -> Counter[Unit]:
    """Counts a plan's orders by their ids. `assigned` names the agent of those that a person gave to one."""
    return Counter(Unit(step_of(key), (assigned[key],) if key in assigned else ()) for key in keys)


class Estimator:
    """Quotes work under a plan, by default the job's own, from what the job has paid so far.

    `guesses` are by step, for a preview of work that has not run yet.
    """

    def __init__(self, job: Job | None, plan: Plan | None = None, guesses: Mapping[str, Guess] = {}) -> None:
        self._job, self._given, self._guesses = job, plan, guesses
        self._per_order, self._of_part = cache(self._price_order), cache(self._read_part)
        self._of_step, self._of_kind = cache(self._read_step), cache(self._read_kind)

    def quote(self, counts: Mapping[Unit, int]) -> Decimal | None:
        """Returns the cost of so many orders, with their retries, children, lanes and readings.

        None is not known.
        """
        units = Counter(counts) + self._sampled(counts)
        total = weighted((count, self._per_order(unit)) for unit, count in units.items())
        return total and round(total, 6)  # SQLite adds decimals up as floats

    def without_sample(self) -> "Estimator":
        """Returns an estimator that leaves out the readings of the sample's reviewer."""
        return Estimator(self._job, self._plan.model_copy(update={"sample": SampleSpec()}), self._guesses)

    def escalation(self, counts: Mapping[Unit, int]) -> Escalation:
        """Returns what the quote could rise to: a few orders that passed do not show that none will fail."""
        lists = {
            unit._replace(agents=tuple(spec.agents)): count
            for unit, count in counts.items()
            if count and not unit.agents and (spec := self._steps.get(unit.step)) and spec.agents[1:]
        }
        if not lists or (quoted := self.quote(counts)) is None:
            return Escalation()
        agents = list(dict.fromkeys(name for unit in lists for name in unit.agents[1:]))
        worst = weighted((count, self._price_worst(unit)) for unit, count in lists.items())
        usual = weighted((count, self._price_round(unit)) for unit, count in lists.items()) or FREE
        most = None if worst is None else quoted + max(round(worst - usual, 6), FREE)
        return Escalation(agents, quoted, most)

    def _sampled(self, counts: Mapping[Unit, int]) -> Counter[Unit]:
        """Counts the readings that the sample's reviewer adds, if it finds nothing."""
        if not counts or not (reviewer := self._plan.sample.reviewer):
            return Counter()
        waves, batches = {step.id: step.wave for step in plan_steps(self._plan)}, Counter[int]()
        for unit, count in counts.items():
            if unit.step in waves and not unit.child:
                batches[waves[unit.step]] += count
        sizes = {wave: _sample_size(self._plan.sample, size) for wave, size in batches.items()}
        return Counter({Unit.added(Kind.READING, wave, reviewer): size for wave, size in sizes.items()})

    def _price_order(self, unit: Unit) -> Decimal | None:
        if (spec := self._steps.get(unit.step)) is None:
            return self._price_round(unit)
        unit = unit._replace(agents=unit.agents or tuple(spec.agents))
        if spec.improve:
            lane = self._price_round(Unit(f"{Kind.LANE}:{spec.id}", unit.agents))
            parts = [(self._evaluations(spec), lane)]
        else:
            parts = [(Decimal(1), self._price_round(unit))]
        if spec.review and not unit.child:
            review = Unit.added(Kind.REVIEW, spec.id, spec.review.agent)
            parts.append((readings_per_order(self._attempts(review.step)), self._price_round(review)))
        return weighted(parts)

    def _price_round(self, unit: Unit) -> Decimal | None:
        """Prices one round. Each agent but the last has one attempt, and passes its failures on."""
        parts, share = [], Decimal(1)
        for place, name in enumerate(unit.agents, 1):
            mean = self._mean(unit, self._agents[name])
            parts.append((share, mean and (mean.round if place == len(unit.agents) else mean.attempt)))
            share *= mean.failing if mean else 1
        return weighted(parts)

    def _price_worst(self, unit: Unit) -> Decimal | None:
        """Prices a round that uses all its attempts. Until an agent has a price, its `max_cost` stands in."""
        attempts = self._steps[unit.step].attempts or self._plan.attempts
        parts = []
        for place, name in enumerate(unit.agents, 1):
            agent = self._agents[name]
            cost = mean.attempt if (mean := self._mean(unit, agent)) else None
            if not cost and agent.max_cost is not None:
                cost = money(agent.max_cost)
            parts.append((attempts - place + 1 if place == len(unit.agents) else 1, cost))
        return weighted(parts)

    def _mean(self, unit: Unit, agent: AgentSpec) -> Mean | None:
        """Returns the agent's means, from the nearest evidence that there is."""
        if not unit.child and (mean := measured(agent, self._of_part(unit.step))):
            return mean
        for spent in self._evidence(unit):
            if mean := measured(agent, spent) or repriced(agent, spent):
                return mean
        if agent.is_free:  # such as a local model
            return Mean(FREE, FREE, Decimal(1))
        if agent.command:  # it is free until it reports a cost, unless another was paid for this step
            paid = any(each.totals.dollars for each in self._of_step(unit.step, unit.child))
            return None if paid else Mean(FREE, FREE, Decimal(1))
        guess = self._guesses.get(unit.step) if agent.only_replies else None
        if guess and (cost := priced(agent, guess.tokens)) is not None:
            return Mean(cost, cost, guess.failing)
        return None

    def _evidence(self, unit: Unit) -> Iterator[list[Spent]]:
        yield self._of_step(unit.step, unit.child)
        yield self._of_kind(unit.step.startswith(tuple(f"{kind}:" for kind in READINGS)))

    def _evaluations(self, spec: StepSpec) -> Decimal:
        """Returns how many an `improve` order takes. Only a target ends it early."""
        assert spec.improve
        most = Decimal(spec.improve.evaluations)
        if spec.improve.target is None:
            return most
        searches = self._attempts(spec.id).filter(outcome=Outcome.DONE).count()
        lanes = sum(each.totals.rounds for each in self._of_step(f"{Kind.LANE}:{spec.id}", False))
        return min(Decimal(lanes) / searches, most) if searches else most

    def _read_step(self, name: str, child: bool) -> list[Spent]:
        if child:
            return spending(self._stored, self._attempts(name).exclude(order__parent=None), Q())
        return spending(self._stored, self._attempts(name), OWN)

    def _read_part(self, name: str) -> list[Spent]:
        """Adds up a twentieth of a step, which is much quicker. It keeps only what rests on enough rounds."""
        spent = spending(self._stored, self._attempts(name, PART), OWN)
        return [each for each in spent if each.totals.rounds >= ENOUGH]

    def _read_kind(self, readings: bool) -> list[Spent]:
        kinds = READINGS if readings else Step.WORK
        return spending(self._stored, self._all.filter(order__step__kind__in=kinds), OWN)

    def _attempts(self, step: str, *only: Q) -> QuerySet[Attempt]:
        if self._job is None:
            return self._all
        orders = Order.objects.filter(*only, step=self._job.steps.filter(name=step).values("pk")[:1])
        return Attempt.objects.filter(order__in=orders)

    @property
    def _all(self) -> QuerySet[Attempt]:
        return self._job.attempts.all() if self._job else Attempt.objects.none()

    @cached_property
    def _plan(self) -> Plan:
        if self._given:
            return self._given
        assert self._job
        return store.plan(self._job)

    @cached_property
    def _steps(self) -> dict[str, StepSpec]:
        return {step.id: step for step in self._plan.all_steps}

    @cached_property
    def _stored(self) -> list[Agent]:
        return list(self._job.agents.all()) if self._job else []

    @cached_property
    def _agents(self) -> dict[str, AgentSpec]:
        return {agent.name: agent.spec for agent in self._stored} | self._plan.agents


def _sample_size(spec: SampleSpec, batch: int) -> int:
    if spec.tolerance is None:
        return sampling.size(batch, spec.one_in, spec.min, spec.max)
    return min(max(Inference(batch, (), (), spec.tolerance).needed, spec.min), spec.max, batch)


def at_cost(amount: Decimal | None) -> str:
    """Returns the end of a sentence that says what yes starts."""
    if amount is None:
        return ", at a cost that is not known yet"
    return f", for about {dollars(amount)}" if amount else ""


def past_budget(job: Job, amount: Decimal | None) -> str:
    """Returns a sentence of warning if the amount would pass the budget.

    It does not say how much is left, since an item keeps its words while the job goes on spending.
    """
    if job.budget is None or amount is None or job.spent + amount <= job.budget:
        return ""
    return f" That would pass the {dollars(job.budget)} budget, so you will be asked again."
