"""Writes a person's version of a shared record."""

from coordination.advance import advance
from coordination.db.locking import locked
from coordination.errors import Refused
from coordination.models import Job, RecordVersion
from coordination.team.records import Write, try_write


def write_as_person(job: Job, write: Write, actor: str) -> RecordVersion:
    with locked(job, durable=True):
        result = try_write(job, write, actor, None)
        advance(job, whole=False)
    if isinstance(result, Refused):  # raised out here, so that the refusal stays on record
        raise result
    return result
