"""Collects what an order's next attempt must know."""

from collections.abc import Callable, Collection, Sequence

from django.db.models import Q, TextField

from coordination.db.prepared import Among, Arg, Prepared
from coordination.models import Attempt, Decision, Order, Step
from coordination.plans.spec import AgentSpec
from coordination.rules.briefs import Brief
from coordination.rules.outcomes import Outcome
from coordination.rules.status import DROPPED
from coordination.rules.text import trimmed
from coordination.team import children, context, improving

REMEMBERED = 5  # earlier attempts in one brief
NOTES = 10
QUESTION = 2000  # characters
TOLD = (Outcome.FAILED, Outcome.CONFLICT, Outcome.UNREAD, Outcome.OUTDATED)
CUT_SHORT = (Outcome.ASKED, Outcome.INTERRUPTED, Outcome.OUTAGE)

Manual = Callable[[AgentSpec, Collection[str]], str]  # how that kind of agent calls those tools


_decided = Prepared(
    Decision.orders.through.objects.filter(Among("order", "orders"))
    .exclude(decision__note="")
    .order_by("-decision")
    .values_list("order", "decision", "decision__item__kind", "decision__item__detail", "decision__note")
)

_dropped = Prepared(
    Order.objects.planned()
    .filter(step__job=Arg("job"), step__name=Arg("step", TextField()), status__in=DROPPED)
    .values_list("position", "key")
)


def briefs_for(orders: Sequence[Order], manual: Manual = lambda spec, tools: "") -> list[Brief]:
    notes = _notes(orders)
    missing = {step: _missing(step) for step in {order.step for order in orders}}
    return [_brief(order, notes[order.pk], missing[order.step], manual) for order in orders]


def _brief(order: Order, notes: list[str], missing: list[str], manual: Manual) -> Brief:
    spec = order.step.agent.spec if order.step.agent else None
    failures, draft = _earlier(order)
    yielded = children.last_yield(order) if order.started else None
    sections = list(context.sections(order, yielded)) if spec else []
    tools = context.tools(spec, order.task, sections) if spec else set()
    return Brief(
        key=order.key,
        task=order.task,
        reads=order.reads,
        writes=order.writes,
        checks=order.checks,
        instructions=spec.instructions if spec else "",
        failures=failures,
        reopened=order.reopened,
        notes=notes,
        missing=missing,
        draft=draft,
        carried=_carried(order, yielded),
        sections=sections,
        tools=tools,
        manual=manual(spec, tools) if spec else "",
    )


def _earlier(order: Order) -> tuple[list[tuple[int, str]], str]:
    """Returns why attempts failed since the last that passed, and the newest draft."""
    failures: list[tuple[int, str]] = []
    draft = ""
    if not order.started:
        return failures, draft
    drafted = Q(outcome__in=CUT_SHORT) & ~Q(output="")
    ended = order.attempts.filter(Q(outcome__in=[*TOLD, Outcome.DONE]) | drafted)
    for attempt in ended.order_by("-number").only("order", "outcome", "output", "number", "reason"):
        draft = draft or attempt.output
        if attempt.outcome == Outcome.DONE or len(failures) == REMEMBERED:
            break
        if attempt.outcome in TOLD:
            failures.append((attempt.number, attempt.reason))
    return failures, draft


def _notes(orders: Sequence[Order]) -> dict[int, list[str]]:
    """Returns each order's notes, newest first. A note for an order is for its children too."""
    families = {order.pk: {order.pk, order.parent_id or order.pk} for order in orders}
    rows = _decided(orders=[pk for ids in families.values() for pk in ids]) if orders else []
    told = {
        pk: {decision: _note(*said) for order, decision, *said in rows if order in family}
        for pk, family in families.items()
    }
    return {pk: list(notes.values())[:NOTES] for pk, notes in told.items()}


def _note(kind: str, question: str, note: str) -> str:
    return f"You asked: {trimmed(question, QUESTION)}\nThe answer: {note}" if kind == "question" else note


def _missing(step: Step) -> list[str]:
    """Returns the ids of the skipped and cancelled orders of the steps that this one needs."""
    rows = [row for name in step.needs for row in _dropped(job=step.job_id, step=name)]
    return [key for _, key in sorted(rows)]


def _carried(order: Order, yielded: Attempt | None) -> list[str]:
    """Returns the outputs that the attempt's workbench gets on top of its bases."""
    if order.replay:
        return [order.replay]
    if improving.spec_of(order):
        best = improving.best_of(order) if yielded or order.parent_id else None
        return [best.output] if best else []
    return children.carried(yielded) if yielded else []
