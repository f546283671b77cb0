"""Stores what agents write down for each other, and what a person keeps of it for later jobs."""

from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from coordination.db import store
from coordination.db.events import record_event
from coordination.db.locking import locked, locked_for
from coordination.errors import BadInput, NotFound
from coordination.models import Attempt, Job, Note, Order, Step
from coordination.rules import seals
from coordination.rules.decoding import decode
from coordination.rules.reach import step_of
from coordination.rules.text import exact, some, storable
from coordination.team import improving
from coordination.team.attempts import check_size, live

FOUND = 50  # notes in one answer


def add(attempt_id: int, kind: Note.Kind, topic: str, body: str) -> Note:
    check_size(f"A {kind}", len(f"{topic}{body}".encode()))
    with locked_for(Attempt, attempt_id):
        attempt = live(attempt_id)
        order = attempt.order
        note = attempt.job.notes.create(
            kind=kind,
            topic=topic or step_of(order.key),
            body=body,
            author=order.key,
            attempt=attempt,
            score=improving.score_for(order, kind),
        )
        record_event(
            attempt.job,
            f"{kind}.added",
            order,
            order.key,
            id=note.pk,
            topic=note.topic,
            seal=seals.seal_of(note, seals.NOTE),
        )
        return note


def search(notes: QuerySet[Note], words: str = "", topic: str = "") -> QuerySet[Note]:
    """Returns the notes that contain every word, newest first."""
    for word in storable(words).split()[:20]:
        notes = notes.filter(Q(body__mentions=word) | Q(topic__mentions=word))
    return (notes.filter(topic=storable(topic)) if topic else notes).order_by("-pk")


def search_for(order: Order, words: str, topic: str) -> dict[str, Any]:
    """Searches the notes and lessons that this order may read.

    A lane finds only its own notes: reading each other's at will would make the lanes alike.
    """
    notes = order.job.notes.filter(kind=Note.Kind.NOTE)
    if order.step.kind == Step.Kind.LANE:
        notes = notes.filter(Q(attempt__order=order) | ~Q(attempt__order__step=order.step))
    found = search(notes | lessons_of(order.job), words, topic)
    return {"notes": [report(note) for note in found[:FOUND]], "more": max(found.count() - FOUND, 0)}


def report(note: Note) -> dict[str, Any]:
    names = ("id", "kind", "topic", "author", "body", "score")
    return {name: getattr(note, name) for name in names}


def skill_names(job: Job) -> list[str]:
    written = job.notes.filter(kind=Note.Kind.SKILL).values_list("topic", flat=True)
    return sorted({*store.source(job).skills, *written})


def open_skill(job: Job, name: str) -> str:
    """Returns a skill's text. The plan's manuals are read-only, so they win over a note of their name."""
    if manual := store.source(job).skills.get(name):
        return decode(store.read(manual)).plain
    if skill := job.notes.filter(kind=Note.Kind.SKILL, topic=name).last():
        return skill.body if skill.score is None else f"{skill.body}\n\n(This scored {exact(skill.score)}.)"
    raise NotFound(f"There is no skill {name!r}. There are: {some(skill_names(job), 50) or 'none'}.")


def lessons() -> QuerySet[Note]:
    return Note.objects.filter(job=None, kind=Note.Kind.LESSON, retired_at=None)


def lessons_of(job: Job) -> QuerySet[Note]:
    return lessons().filter(topic__in=store.plan(job).lessons)


def keep_lesson(note_id: int, actor: str, topic: str = "") -> Note:
    with locked(durable=True):
        note = Note.objects.filter(pk=note_id).exclude(kind=Note.Kind.LESSON).select_related("job").first()
        if note is None or note.job is None:
            raise NotFound(f"There is no note {note_id}.")
        topic = storable(topic).strip() or note.topic
        if len(topic) > 200:
            raise BadInput("A lesson's topic holds at most 200 characters.")
        lesson, new = lessons().get_or_create(
            kind=Note.Kind.LESSON,
            topic=topic,
            body=note.body,
            defaults={"author": actor, "score": note.score},
        )
        if new:
            record_event(note.job, "lesson.kept", actor=actor, id=lesson.pk, source=note.pk, topic=topic)
        return lesson


def retire_lesson(lesson_id: int) -> None:
    with locked(durable=True):
        if not lessons().filter(pk=lesson_id).update(retired_at=timezone.now()):
            raise NotFound(f"There is no lesson {lesson_id}.")
