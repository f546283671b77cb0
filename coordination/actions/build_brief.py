"""Collects what an order's next attempt must know."""

from collections.abc import Callable, Collection, Sequence

from django.db.models import Q

from coordination.db import sql
from coordination.models import Attempt, Order, Step
from coordination.plans.spec import AgentSpec
from coordination.rules.alternatives import plain_id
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

# The notes for these orders, newest first, each with the item that it answered.
NOTES_FOR_ORDERS = """
SELECT link.order_id, decision.id, item.kind, item.detail, decision.note
FROM coordination_decision_orders link
JOIN coordination_decision decision ON decision.id = link.decision_id
LEFT JOIN coordination_item item ON item.id = decision.item_id
WHERE link.order_id IN (:orders) AND decision.note <> ''
ORDER BY decision.id DESC
"""

# The orders of these steps that were skipped or cancelled, without children.
DROPPED_ORDERS = """
SELECT o.key FROM coordination_order o
JOIN coordination_step step ON step.id = o.step_id
WHERE step.job_id = :job AND step.name IN (:steps)
AND o.status IN (:dropped) AND NOT o.superseded AND o.parent_id IS NULL
ORDER BY o.position, o.key
"""


def briefs_for(orders: Sequence[Order], manual: Manual = lambda spec, tools: "") -> list[Brief]:
    notes = _notes(orders)
    missing = {step: _missing(step) for step in {order.step for order in orders}}
    return [_brief(order, notes[order.pk], missing[order.step], manual) for order in orders]


def _brief(order: Order, notes: list[str], missing: list[str], manual: Manual) -> Brief:
    spec = agent.spec if (agent := order.route.agent) else None
    failures, draft = _earlier(order)
    yielded = children.last_yield(order) if order.started else None
    sections = list(context.sections(order, yielded)) if spec else []
    tools = context.tools(spec, order.task, sections) if spec else set()
    return Brief(
        key=plain_id(order.key),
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
    ids = [pk for family in families.values() for pk in family]
    rows = sql.rows(NOTES_FOR_ORDERS, orders=ids) if ids else []
    told = {
        pk: {decision: _note(*said) for order, decision, *said in rows if order in family}
        for pk, family in families.items()
    }
    return {pk: list(notes.values())[:NOTES] for pk, notes in told.items()}


def _note(kind: str, question: str, note: str) -> str:
    return f"You asked: {trimmed(question, QUESTION)}\nThe answer: {note}" if kind == "question" else note


def _missing(step: Step) -> list[str]:
    """Returns the ids of the skipped and cancelled orders of the steps that this one needs."""
    if not step.needs:
        return []
    rows = sql.rows(DROPPED_ORDERS, job=step.job_id, steps=step.needs, dropped=list(map(str, DROPPED)))
    return [key for (key,) in rows]


def _carried(order: Order, yielded: Attempt | None) -> list[str]:
    """Returns the outputs that the attempt's workbench gets on top of its bases."""
    if order.replay:
        return [order.replay]
    if improving.spec_of(order):
        best = improving.best_of(order) if yielded or order.parent_id else None
        return [best.output] if best else []
    return children.carried(yielded) if yielded else []
