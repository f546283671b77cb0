"""Collects what an order's next attempt must know."""

from collections.abc import Callable, Collection

from django.db.models import Q, TextField

from coordination.models import Attempt, Decision, Order
from coordination.plans.spec import AgentSpec
from coordination.prepared import Arg, Prepared
from coordination.rules.briefs import Brief
from coordination.rules.endings import Outcome
from coordination.rules.status import DROPPED
from coordination.rules.words import trimmed
from coordination.team import children, context, improving

REMEMBERED = 5  # earlier attempts in one brief
NOTES = 10
QUESTION = 2000  # characters
TOLD = (Outcome.FAILED, Outcome.CONFLICT, Outcome.UNREAD, Outcome.OUTDATED)

Manual = Callable[[AgentSpec, Collection[str]], str]  # how that kind of agent calls those tools


_decided = Prepared(
    Decision.objects.filter(Q(orders=Arg("order")) | Q(orders=Arg("parent")))
    .exclude(note="")
    .order_by("-pk")
    .values_list("pk", "item__kind", "item__detail", "note")
    .distinct()[:NOTES]
)

_dropped = Prepared(
    Order.objects.planned()
    .filter(step__job=Arg("job"), step__name=Arg("step", TextField()), status__in=DROPPED)
    .values_list("position", "key")
)


def brief_for(order: Order, manual: Manual = lambda spec, tools: "") -> Brief:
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
        notes=_notes(order),
        missing=_missing(order),
        draft=draft,
        carried=_carried(order, yielded),
        sections=sections,
        tools=tools,
        manual=manual(spec, tools) if spec else "",
    )


def _earlier(order: Order) -> tuple[list[tuple[int, str]], str]:
    """Why attempts failed since the last that passed, and the newest draft."""
    failures: list[tuple[int, str]] = []
    draft = ""
    if not order.started:
        return failures, draft
    ended = order.attempts.filter(outcome__in=[*TOLD, Outcome.DONE]).order_by("-number")
    for attempt in ended[:REMEMBERED]:
        draft = draft or attempt.output
        if attempt.outcome == Outcome.DONE:
            break
        failures.append((attempt.number, attempt.reason))
    return failures, draft


def _notes(order: Order) -> list[str]:
    """A note for an order is for its children too."""
    rows = _decided(order=order.pk, parent=order.parent_id or order.pk)
    return [
        f"You asked: {trimmed(question, QUESTION)}\nThe answer: {note}" if kind == "question" else note
        for _, kind, question, note in rows
    ]


def _missing(order: Order) -> list[str]:
    rows = [row for name in order.step.needs for row in _dropped(job=order.job_id, step=name)]
    return [key for _, key in sorted(rows)]


def _carried(order: Order, yielded: Attempt | None) -> list[str]:
    if order.replay:
        return [order.replay]
    if improving.spec_of(order):
        best = improving.best_of(order) if yielded or order.parent_id else None
        return [best.output] if best else []
    return children.carried(yielded) if yielded else []
