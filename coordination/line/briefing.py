"""Collects what an order's next attempt must know."""

from coordination.models import Order
from coordination.rules.briefs import Brief
from coordination.rules.endings import Outcome
from coordination.rules.status import DROPPED

REMEMBERED = 5  # earlier attempts, and notes, in one brief
TOLD = (Outcome.FAILED, Outcome.CONFLICT, Outcome.UNREAD)


def brief_for(order: Order, manual: str = "") -> Brief:
    step = order.step
    failures, draft = [], ""
    if order.started:
        for attempt in order.attempts.filter(outcome__in=[*TOLD, Outcome.DONE]).order_by("-number")[
            :REMEMBERED
        ]:
            draft = draft or attempt.output
            if attempt.outcome == Outcome.DONE:
                break  # what failed before it was mended by it
            failures.append((attempt.number, attempt.reason))

    notes = order.decisions.exclude(note="").order_by("-pk").values_list("item__kind", "item__detail", "note")
    missing = order.job.orders.current().filter(step__name__in=step.needs, status__in=DROPPED)
    return Brief(
        key=order.key,
        task=order.task,
        reads=order.reads,
        writes=order.writes,
        checks=order.checks,
        instructions=step.agent.spec.instructions if step.agent else "",
        failures=failures,
        reopened=order.reopened,
        notes=[
            f"You asked: {question}\nThe answer: {note}" if kind == "question" else note
            for kind, question, note in notes[: REMEMBERED * 2]
        ],
        missing=list(missing.order_by("position").values_list("key", flat=True)) if step.needs else [],
        draft=draft,
        manual=manual,
    )
