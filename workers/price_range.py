"""Gives a range in dollars for orders whose price no attempt has shown yet, from the text that they send."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.errors import Refused
from coordination.models import Step
from coordination.plans.expand import PlannedOrder
from coordination.plans.means import Guess
from coordination.plans.paths import Listing
from coordination.plans.prices import Tokens
from coordination.plans.spec import AgentSpec, Plan, StepSpec
from coordination.queries.estimates import Estimator, Unit
from coordination.review.reviewers import TASK
from coordination.rules import tokens
from coordination.rules.alternatives import plain_step
from coordination.rules.text import dollars, some
from coordination.rules.tokens import Span
from workers import agents
from workers.agents.model import views

MEASURED = 2000  # orders of one step, evenly spread


class Exchange(NamedTuple):
    sent: Span = Span()
    received: Span = Span()


@dataclass(frozen=True)
class PriceRange:
    """As text, it is what a preview says. That is empty if every price is known."""

    steps: dict[str, Exchange] = field(default_factory=dict)  # for one attempt at each of their orders
    low: Decimal | None = None  # of all the steps but the `unknown` ones
    high: Decimal | None = None
    unknown: dict[str, str] = field(default_factory=dict)  # why, by step
    partial: list[str] = field(default_factory=list)  # steps that may read what is not written yet

    def __str__(self) -> str:
        return "\n".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        if self.steps:
            sent, received = (sum(spans, Span()) for spans in zip(*self.steps.values(), strict=True))
            steps = some(dict.fromkeys(map(plain_step, self.steps)))
            yield f"Going by its text, {steps} will send {sent} tokens, and get {received} back."
        if self.high is not None:
            subject = "The steps that can be priced come" if self.unknown else "That comes"
            amount = f"between {dollars(self.low)} and {dollars(self.high)}" if self.high else "nothing"
            yield f"{subject} to {amount}." + " Retries and a model's reasoning cost extra." * bool(self.high)
        if self.partial:
            yield f"This leaves out the files that earlier steps write for {some(self.partial)}."
        for why in dict.fromkeys(self.unknown.values()):
            yield f"No price for {some(step for step, its in self.unknown.items() if its == why)}: {why}"

    def report(self) -> dict[str, Any] | None:
        if not str(self):
            return None
        steps = {
            step: {"input": _ends(each.sent), "output": _ends(each.received)}
            for step, each in self.steps.items()
        }
        cost = None if self.low is None or self.high is None else [float(self.low), float(self.high)]
        return {"text": str(self), "cost": cost, "tokens": steps, "unpriced": list(self.unknown)}


def price_range(submission: Submission, changes: PlanDiff) -> PriceRange:
    """Quotes the orders that the changes would run, with few tokens and with many."""
    if changes.cost is not None and changes.new_cost is not None:
        return PriceRange()
    plan, keys, orders = submission.file.plan, set(changes.to_run), defaultdict(list)
    for order in (order for order in submission.expansion.orders if order.id in keys):
        orders[order.step].append(order)
    steps = [step for step in submission.expansion.steps if step.id in orders]
    meter, own, guessed = _Meter(submission), {}, dict[str, Exchange]()
    for step in steps:
        if (first := plan.agents[step.spec.agents[0]]).only_replies:
            own[step.id] = mean = meter.mean(orders[step.id], first)
            reading = Exchange(mean.sent + mean.received + Span.of(TASK), tokens.SHORT_REPLY)
            guessed |= {step.id: mean, f"{Step.Kind.LANE}:{step.id}": mean}
            guessed |= {f"{Step.Kind.REVIEW}:{step.id}": reading, f"{Step.Kind.READING}:{step.wave}": reading}

    low, high = (Estimator(changes.limits.job, plan, _guesses(guessed, end)) for end in ("low", "high"))
    counts = Counter({Unit(step.id): len(orders[step.id]) for step in steps})
    unknown = {s.id: _why_unknown(plan, s.spec) for s in steps if high.quote({Unit(s.id): 1}) is None}
    priced = {unit: count for unit, count in counts.items() if unit.step not in unknown}
    worded = any(unit.step in own for unit in priced)
    return PriceRange(
        {name: Exchange(*(span * len(orders[name]) for span in mean)) for name, mean in own.items()},
        low.quote(priced) if worded else None,
        high.quote(priced) if worded else None,
        unknown,
        [step.id for step in steps if step.id in own and step.parents and step.spec.reads],
    )


def _guesses(exchanges: dict[str, Exchange], end: str) -> dict[str, Guess]:
    """Returns one end of each range. At the high one, every order goes through a whole list of agents."""
    return {
        step: Guess(Tokens(*(round(getattr(span, end)) for span in exchange)), Decimal(end == "high"))
        for step, exchange in exchanges.items()
    }


def _why_unknown(plan: Plan, step: StepSpec) -> str:
    names = filter(None, [*step.agents, step.review.agent if step.review else None, plan.sample.reviewer])
    if name := next((name for name in names if not agents.priced(plan.agents[name])), None):
        return f"the price of the model of {name} is not known. Give that agent `prices`."
    return "only a pilot shows what a command or an agent with tools will spend."


def _ends(span: Span) -> list[int]:
    return [math.floor(span.low), math.ceil(span.high)]


class _Meter:
    """Measures what a model without tools is sent."""

    def __init__(self, submission: Submission) -> None:
        self._submission = submission
        self._select, self._file = cache(Listing(submission.source.tree).select), cache(self._measure)

    def mean(self, orders: Sequence[PlannedOrder], agent: AgentSpec) -> Exchange:
        measured = orders[:: math.ceil(len(orders) / MEASURED)]
        columns = zip(*(self._exchange(order, agent) for order in measured), strict=True)
        return Exchange(*(sum(spans, Span()) * (1 / len(measured)) for spans in columns))

    def _exchange(self, order: PlannedOrder, agent: AgentSpec) -> Exchange:
        as_text = tuple(agent.as_text or ())
        files = sum(
            (self._file(path, as_text) for path in self._paths([*order.reads, *order.writes])), Span()
        )
        sent = files + Span.of(self._submission.brief(order) + agents.preface(agent, ()))
        for schema in (check["schema"] for check in order.checks if "schema" in check):
            inline = not isinstance(schema, str)
            sent += (
                Span.of(json.dumps(schema)) if inline else sum(map(self._file, self._paths([schema])), Span())
            )
        return Exchange(sent, tokens.reply(files if files.high else Span.of(order.task), order.checks))

    def _paths(self, patterns: Sequence[str]) -> Collection[str]:
        return {path for pattern in patterns for path in self._select(pattern)}

    def _measure(self, path: str, as_text: Collection[str] = ()) -> Span:
        data = self._submission.read(self._submission.source.tree[path].digest)
        try:
            view = views.view(path, data, [*as_text, "pdf"])
        except Refused:  # it is never sent
            return Span()
        attached = len(view.pictures) if "pdf" in as_text else views.view(path, data, as_text).pages(0, None)
        return Span.of(view.text) + tokens.PICTURE * attached
