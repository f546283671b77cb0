"""The commands with which a person joins a team of agents."""

from typing import Annotated

from typer import Argument, Option, Typer

from coordination.actions.steering import find_job
from coordination.actions.write_record import write_as_person
from coordination.errors import BadInput
from coordination.models import Job, Note, RecordVersion
from coordination.rules.text import exact
from coordination.team import messages, notes, records
from dashboard.accounts.links import owner_name
from dashboard.cli.options import JobName, Json, Message
from dashboard.cli.terminal import say, say_json

Number = Annotated[int, Argument(metavar="ID", min=1, max=2**62)]
Topic = Annotated[str, Option(metavar="TEXT", help="Only this topic.")]
Words = Annotated[str, Option(metavar="TEXT", help="Only those that hold each of these words.")]

lesson = Typer(help="Keep agents' notes as lessons for later jobs.", no_args_is_help=True)


def record(
    job_name: JobName,
    name: Annotated[str, Argument(metavar="NAME", help="The record's name.")],
    fields: Annotated[str | None, Argument(metavar="[JSON]", help="The fields to set.")] = None,
    base: Annotated[int | None, Option(metavar="VERSION", min=0, help="The version that you read.")] = None,
    ref: Annotated[list[str] | None, Option(metavar="TEXT", help="A source. It may be repeated.")] = None,
    kind: Annotated[RecordVersion.Kind | None, Option(help="Default: observation.")] = None,
    as_json: Json = False,
) -> None:
    """Show a record and its history, or set some of its fields."""
    job = find_job(job_name)
    if fields is not None and base is not None:
        write = records.Write(name, base, records.parse(fields), ref or (), kind or records.Write.kind)
        current = write_as_person(job, write, owner_name())
    elif fields is not None or base is not None or ref or kind:
        raise BadInput("To write, give the fields as JSON, and with --base the version that you read.")
    else:
        current = records.latest(job, name)
    if as_json:
        say_json(records.report(current))
        return
    if fields is None:
        _say_history(job, name)
    say(f"{name} is at version {current.version}: {records.written(current.data)}")


def _say_history(job: Job, name: str) -> None:
    for event in records.history(job, name):
        data, when = event.data, f"{event.at:%Y-%m-%d %H:%M:%S}"
        if event.kind == "record.refused":
            say(f"{when}  Refused, from {event.actor}")
            say(data["why"], 4)
        else:
            say(f"{when}  Version {data['version']}, {data['kind']} by {event.actor}")
            say("\n".join([records.written(data["set"]), *(f"Source: {ref}" for ref in data["refs"])]), 4)


def send(
    job_name: JobName,
    to: Annotated[str, Argument(metavar="TO", help="An order's id, a step's id, or * for everyone.")],
    text: Message,
) -> None:
    """Send a message, which agents read with their inbox tool."""
    message = messages.send(find_job(job_name), to, text, owner_name())
    say(f"Message {message.pk} is in the inbox of {'everyone' if to == messages.EVERYONE else to}.")


@lesson.command("list")
def list_(topic: Topic = "", words: Words = "", as_json: Json = False) -> None:
    """The lessons that are in force."""
    _say_notes("lessons", list(notes.search(notes.lessons(), words, topic)), as_json)


@lesson.command("notes")
def notes_(job_name: JobName, topic: Topic = "", words: Words = "", as_json: Json = False) -> None:
    """A job's notes and skills, with the ids to keep them by."""
    written = find_job(job_name).notes.exclude(kind=Note.Kind.MESSAGE)
    _say_notes("notes", list(notes.search(written, words, topic)), as_json)


@lesson.command()
def keep(note: Number, topic: Annotated[str, Option(help="Default: the note's.")] = "") -> None:
    """Keep a note as a lesson."""
    kept = notes.keep_lesson(note, owner_name(), topic)
    say(f"Lesson {kept.pk} goes to every job whose plan lists {kept.topic} under `lessons`.")


@lesson.command()
def retire(number: Number) -> None:
    """Put a lesson into no more briefs."""
    notes.retire_lesson(number)
    say(f"Lesson {number} is retired.")


def _say_notes(title: str, found: list[Note], as_json: bool) -> None:
    if as_json:
        say_json({title: list(map(notes.report, found))})
        return
    for note in found:
        say(
            f"{note.pk}  {note.topic}, by {note.author}"
            + ("" if note.score is None else f", scored {exact(note.score)}")
        )
        say(note.body, 4)
    if not found:
        say(f"No {title} were found.")
