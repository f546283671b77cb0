"""Keeps records: small versioned JSON documents. A write is compared and applied in one operation."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import JSONField, QuerySet, Value

from coordination.db import store
from coordination.db.events import PLAN, record_event
from coordination.db.locking import locked_for
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Attempt, Event, Job, RecordVersion
from coordination.rules.files import canonical
from coordination.rules.text import some, storable
from coordination.team.attempts import check_size, live


class Stale(Refused):
    exit_code = 4


@dataclass(frozen=True)
class Write:
    name: str
    base: int
    fields: Mapping[str, Any]
    refs: Sequence[str] = ()
    kind: str = RecordVersion.Kind.OBSERVATION


def create_missing(job: Job) -> None:
    """Gives each new record its first version, from the plan. Later ones belong to the job."""
    known = set(job.record_versions.filter(version=1).values_list("name", flat=True))
    for name, spec in store.plan(job).records.items():
        if name not in known:
            _add(job, Write(name, 0, spec.data), dict(spec.data), list(spec.data), PLAN)


def latest(job: Job, name: str) -> RecordVersion:
    if found := job.record_versions.filter(name=storable(name)).last():
        return found
    names = list(job.record_versions.filter(version=1).values_list("name", flat=True))
    raise NotFound(f"There is no record {name!r}. {job} has: {some(names) or 'none'}.")


def report(version: RecordVersion) -> dict[str, Any]:
    return {"version": version.version, "data": version.data}


def history(job: Job, name: str) -> QuerySet[Event]:
    """Returns the events of a record's versions and refused writes, oldest first."""
    return job.events.filter(
        kind__in=["record.written", "record.refused"], data__record=Value(name, JSONField())
    )


def parse(text: str) -> Any:
    """Parses the fields that a person typed."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f'The fields are a JSON object, such as {{"capacity": 10}}. {error}.') from error


def read(attempt_id: int, name: str, fields: Sequence[str] | None = None) -> dict[str, Any]:
    """Returns a record's fields, and remembers on the attempt what it saw, so that a stale read is found."""
    with locked_for(Attempt, attempt_id):
        attempt = live(attempt_id)
        current = latest(attempt.job, name)
        seen = current.data if fields is None else {field: current.data.get(field) for field in fields}
        attempt.premises[name] = attempt.premises.get(name, {}) | seen
        attempt.outdated = [other for other in attempt.outdated if other != name]
        attempt.save(update_fields=["premises", "outdated"])
        return {"version": current.version, "data": {k: v for k, v in seen.items() if k in current.data}}


def write_as_agent(attempt_id: int, write: Write) -> RecordVersion:
    with locked_for(Attempt, attempt_id):
        attempt = live(attempt_id)
        result = try_write(attempt.job, write, attempt.order.key, attempt)
    if isinstance(result, Refused):  # raised out here, so that the refusal stays on record
        raise result
    return result


def try_write(job: Job, write: Write, author: str, attempt: Attempt | None) -> RecordVersion | Refused:
    """Applies the write and returns the record's version, or records a refusal and returns that."""
    current = latest(job, write.name)
    data = _merged(current.data, write)
    changed = [
        name for name in write.fields if name not in current.data or differs(current.data[name], data[name])
    ]
    refusal = _stale(current, write, attempt) or (attempt and _forbidden(attempt, write.name, changed))
    if refusal:
        facts = {"record": write.name, "base": write.base, "fields": list(write.fields), "why": str(refusal)}
        record_event(job, "record.refused", attempt.order if attempt else None, author, **facts)
        return refusal
    if attempt and write.name in attempt.premises:
        # Whoever writes these fields next has seen this write, so they cannot make its read stale.
        attempt.premises[write.name] = {
            k: v for k, v in attempt.premises[write.name].items() if k not in changed
        }
        attempt.save(update_fields=["premises"])
    return _add(job, write, data, changed, author, attempt) if changed else current


def differs(one: object, other: object) -> bool:
    return canonical(one) != canonical(other)  # to Python, true equals 1


def _merged(data: Mapping[str, Any], write: Write) -> dict[str, Any]:
    if not isinstance(write.fields, Mapping):
        raise BadInput('A write is a JSON object of the fields to set, such as {"capacity": 10}.')
    if write.kind not in RecordVersion.Kind.values:
        raise BadInput(f"A write is an observation or a decision, not {write.kind!r}.")
    merged = {**data, **write.fields}
    try:
        text = json.dumps([merged, write.refs], ensure_ascii=False, allow_nan=False).encode()
    except ValueError as error:
        raise BadInput("A record holds only finite numbers and valid text.") from error
    if b"\\u0000" in text.replace(b"\\\\", b""):
        raise BadInput("A record cannot hold a NUL character.")
    check_size("A record", len(text))
    return merged


def _stale(current: RecordVersion, write: Write, attempt: Attempt | None) -> Stale | None:
    """Returns a refusal if the writer has not seen the record's current version."""
    if attempt and write.name in attempt.outdated:
        return Stale(f"Your last write to {write.name} was stale. Read it again before you write.")
    if write.base == current.version:
        return None
    if attempt:
        attempt.outdated = [*attempt.outdated, write.name]
        attempt.save(update_fields=["outdated"])
    since = current.job.record_versions.filter(name=write.name, version__gt=write.base).order_by("-version")
    lines = [
        f"  version {each.version}, by {each.author}: {shown({k: each.data[k] for k in each.changed})}"
        for each in since[:10]
    ]
    told = f"{write.name} is at version {current.version}, not {write.base}. Read it again, and decide anew."
    return Stale("\n".join([told, *lines]))


def _forbidden(attempt: Attempt, name: str, changed: Sequence[str]) -> Refused | None:
    spec = store.plan(attempt.job).records.get(name)
    for field, writers in spec.writers.items() if spec else ():
        if field in changed and str(attempt.agent) not in writers:
            return Refused(f"{field} of {name} may be written only by {some([*writers, 'a person'])}.")
    return None


def _add(
    job: Job,
    write: Write,
    data: dict[str, Any],
    changed: list[str],
    author: str,
    attempt: Attempt | None = None,
) -> RecordVersion:
    order = attempt.order if attempt else None
    record_event(
        job,
        "record.written",
        order,
        author,
        record=write.name,
        version=write.base + 1,
        set={name: data[name] for name in changed},
        kind=str(write.kind),
        refs=write.refs,
    )
    return job.record_versions.create(
        name=write.name,
        version=write.base + 1,
        data=data,
        changed=changed,
        kind=write.kind,
        refs=list(write.refs),
        author=author,
        order=order,
    )


def written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def shown(value: object) -> str:
    text = written(value)
    return text if len(text) <= 500 else f"{text[:500]}…"
