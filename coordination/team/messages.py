"""Sends messages to an order, a step or everyone. They are stored, so a later attempt gets them all too."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from coordination.db.events import record_event
from coordination.db.locking import locked, locked_for
from coordination.errors import BadInput, NotFound
from coordination.models import Attempt, Job, Note, Order, Step
from coordination.rules import limits, seals
from coordination.rules.alternatives import plain_id, plain_step
from coordination.rules.text import storable
from coordination.team.attempts import check_size, live

EVERYONE = "*"
SILENCE = timedelta(minutes=5)  # an attempt that has shown nothing for this long is stalled


def send(
    job: Job,
    to: str,
    body: str,
    author: str,
    kind: str = "message",
    reply_to: int | None = None,
    paths: Sequence[str] = (),
    attempt: Attempt | None = None,
) -> Note:
    to, body = storable(to), storable(body)
    if not body.strip():
        raise BadInput("A message needs some text.")
    check_size("A message", len(" ".join([kind, body, *paths]).encode()))
    with locked(job, durable=attempt is None):
        known = (
            job.steps.filter(name=to, current=True).exists() or job.orders.current().filter(key=to).exists()
        )
        if to != EVERYONE and not known:
            raise NotFound(f"There is no order or step {to!r}. To reach everyone, send to {EVERYONE}.")
        if reply_to and not job.notes.filter(kind=Note.Kind.MESSAGE, pk=min(reply_to, 2**62)).exists():
            raise NotFound(f"There is no message {reply_to} to reply to.")
        message = job.notes.create(
            kind=Note.Kind.MESSAGE,
            topic=kind,
            body=body,
            author=author,
            attempt=attempt,
            to=to,
            reply_to_id=reply_to or None,
            paths=list(paths),
        )
        Job.objects.filter(pk=job.pk).update(messaged=True)
        record_event(
            job,
            "message.sent",
            attempt.order if attempt else None,
            author,
            id=message.pk,
            to=to,
            seal=seals.seal_of(message, seals.NOTE),
        )
        return message


def send_as_agent(
    attempt_id: int, to: str, body: str, kind: str, reply_to: int | None, paths: Sequence[str]
) -> Note:
    with locked_for(Attempt, attempt_id):
        attempt = live(attempt_id)
        return send(attempt.job, to, body, attempt.order.key, kind, reply_to, paths, attempt)


def addressed_to(order: Order) -> QuerySet[Note]:
    step = plain_step(order.step.name.removeprefix(f"{Step.Kind.LANE}:"))
    addresses = [order.key, plain_id(order.key), step, EVERYONE]
    if order.step.kind == Step.Kind.LANE:  # they work in their order's place, which has no agent to read it
        addresses.append(order.key.rpartition("/")[0])
    messages = Note.objects.filter(job=order.job_id, kind=Note.Kind.MESSAGE, to__in=addresses)
    return messages.exclude(attempt__order=order)


def inbox(order: Order, after: int) -> dict[str, Any]:
    """Returns the next messages, oldest first, up to a megabyte. `more` counts those that are left."""
    waiting, page, size = addressed_to(order).filter(pk__gt=after), [], 0
    for message in waiting.iterator(200):
        page.append(envelope(message))
        if (size := size + len(message.body) + 100) > limits.MB:
            return {"messages": page, "more": waiting.filter(pk__gt=message.pk).count()}
    return {"messages": page, "more": 0}


def envelope(message: Note) -> dict[str, Any]:
    return {
        "id": message.pk,
        "from": message.author,
        "to": message.to,
        "kind": message.topic,
        "reply_to": message.reply_to_id,
        "body": message.body,
        "paths": message.paths,
    }


def stalled() -> QuerySet[Attempt]:
    return Attempt.objects.live().filter(heard_at__lt=timezone.now() - SILENCE)


def ps(order: Order) -> dict[str, Any]:
    """Returns what is running in the order's job, and the statuses of its own children."""
    silent = set(stalled().filter(job=order.job_id).values_list("order", flat=True))
    running = Attempt.objects.live().filter(job=order.job_id).order_by("pk")
    return {
        "running": [
            {"order": key, "agent": agent, "progress": progress, "stalled": pk in silent}
            for pk, key, agent, progress in running.values_list(
                "order", "order__key", "agent__name", "progress"
            )
        ],
        "children": [
            {"order": key, "status": status}
            for key, status in order.children.current().order_by("pk").values_list("key", "status")
        ],
    }
