"""The calls with which a program joins a team of agents: records, messages, notes and lessons."""

from collections.abc import Callable
from typing import Any

from django.db.models import Max, QuerySet
from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from coordination.actions.steering import find_job
from coordination.actions.write_record import write_as_person
from coordination.models import Note, RecordVersion
from coordination.results.reports import Report
from coordination.team import messages, notes, records
from dashboard.api import shapes
from dashboard.api.auth import Token

router = Router(tags=["Teams"])


class Search(shapes.Paging):
    words: str = Field("", description="Only those that hold each of these words.")
    topic: str = ""

    def page(self, title: str, among: QuerySet[Note], report: Callable[[Note], Report]) -> Report:
        found = notes.search(among, self.words, self.topic)
        return {title: list(map(report, found[self.rows()])), "next": self.next(found.count())}


class Write(shapes.Request):
    base: int = Field(ge=0, le=shapes.LAST_ROW, description="The version that you read.")
    fields: dict[str, Any]
    refs: list[str] = Field([], description="Its sources.")
    kind: RecordVersion.Kind = RecordVersion.Kind.OBSERVATION


class Message(shapes.Request):
    to: str = Field(description="An order's id, a step's id, or * for everyone.")
    text: str


class Lesson(shapes.Request):
    note: int = Field(ge=1, le=shapes.LAST_ROW)
    topic: str = Field("", description="By default, the note's.")


@router.get("/jobs/{name}/records")
def list_records(request: HttpRequest, name: str) -> Report:
    """The newest version of each record, by its name."""
    versions = find_job(name).record_versions.values_list("name").annotate(Max("version")).order_by("name")
    return {"records": dict(versions)}


@router.get("/jobs/{name}/records/{record}")
def show_record(request: HttpRequest, name: str, record: str) -> Report:
    """Its `version` and `data`. The job's events hold its history."""
    return records.report(records.latest(find_job(name), record))


@router.post("/jobs/{name}/records/{record}", auth=Token("operator"))
def write_record(request: HttpRequest, name: str, record: str, given: Write) -> Report:
    """For operators. A write from a stale `base` gets 409."""
    write = records.Write(record, given.base, given.fields, given.refs, given.kind.value)
    return records.report(write_as_person(find_job(name), write, request.user.get_username()))


@router.get("/jobs/{name}/messages")
def list_messages(request: HttpRequest, name: str, search: Query[Search]) -> Report:
    """Newest first."""
    return search.page("messages", find_job(name).notes.filter(kind=Note.Kind.MESSAGE), messages.envelope)


@router.post("/jobs/{name}/messages", auth=Token("operator"))
def send_message(request: HttpRequest, name: str, given: Message) -> Report:
    """For operators."""
    return messages.envelope(messages.send(find_job(name), given.to, given.text, request.user.get_username()))


@router.get("/jobs/{name}/notes")
def list_notes(request: HttpRequest, name: str, search: Query[Search]) -> Report:
    """Its agents' notes and skills, newest first."""
    return search.page("notes", find_job(name).notes.exclude(kind=Note.Kind.MESSAGE), notes.report)


@router.get("/lessons")
def list_lessons(request: HttpRequest, search: Query[Search]) -> Report:
    """Those in force, newest first."""
    return search.page("lessons", notes.lessons(), notes.report)


@router.post("/lessons", auth=Token("operator"))
def keep_lesson(request: HttpRequest, given: Lesson) -> Report:
    """For operators. Keeps a note as a lesson."""
    return notes.report(notes.keep_lesson(given.note, request.user.get_username(), given.topic))


@router.post("/lessons/{int:lesson}/retire", auth=Token("operator"))
def retire_lesson(request: HttpRequest, lesson: int) -> Report:
    """For operators. It goes into no more briefs."""
    notes.retire_lesson(lesson)
    return {"id": lesson}
