"""Records a job's history. Events are collected under the lock, and appended to their chain at the end."""

import json
from collections import defaultdict

from django.utils import timezone

from coordination.db import bulk, change, sql
from coordination.models import Event, Job, Order
from coordination.rules.files import chained

WAVECARD = "wavecard"  # the actor of what follows from the rules
PLAN = "plan"  # the actor of `approve: auto`

CHAIN_END = "SELECT seq, head FROM coordination_job WHERE id = :job"


def record_event(
    job: Job, kind: str, /, order: Order | None = None, actor: str = WAVECARD, **data: object
) -> None:
    """Adds an event to the job's history, as part of the current change."""
    change.current().require([job.pk])
    plain = json.loads(json.dumps(data, default=str), parse_float=_number)  # hashed as it will be read back
    key = order.key if order else ""
    event = Event(job_id=job.pk, at=timezone.now(), kind=kind, order=key, actor=actor, data=plain)
    change.current().events.append(event)


def _number(text: str) -> float:
    """Parses a float as PostgreSQL will give it back: 1e+18 as an integer, and -0.0 without its sign."""
    value = float(text)
    return int(value) if abs(value) >= 1e16 else value + 0.0


def append(events: list[Event]) -> None:
    """Numbers and hashes the events onto their jobs' chains, and inserts them."""
    by_job = defaultdict(list)
    for event in events:
        by_job[event.job_id].append(event)
    for job_id, lines in by_job.items():
        ((seq, head),) = sql.rows(CHAIN_END, job=job_id)
        for event in lines:
            event.seq = seq = seq + 1
            event.hash = head = chained(head, event.line())
        bulk.update_rows(Job, ["seq", "head", "changed_at"], [[seq, head, lines[-1].at, job_id]])
    bulk.insert_all(events)
