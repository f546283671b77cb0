"""Every change to a job passes one gate, in one transaction, with its events.

Counting rows and then claiming with SKIP LOCKED lets racing workers pass a limit. One lock holds every
limit at once, with the same code on both databases. Changes are short: nothing waits for an agent here.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import connection, transaction
from django.utils import timezone

from coordination import bulk, database
from coordination.models import Event, Gate, Job, Order
from coordination.prepared import Arg, Prepared
from coordination.rules.files import chained

WAVECARD = "wavecard"  # the actor of what follows from the rules
PLAN = "plan"  # the actor of `approve: auto`

FROZEN = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
WHERE datname = current_database() AND usename = current_user AND relation = %s::regclass
AND mode = 'RowShareLock' AND wait_event_type = 'Client'
AND now() - state_change > nullif(current_setting('idle_in_transaction_session_timeout'), '0')::interval
"""

# Threads queue here without holding a connection, and without SQLite's sleeping busy handler.
_in_process = threading.Lock()
_events: ContextVar[list[Event] | None] = ContextVar("events", default=None)
_lock_gate = Prepared(Gate.objects.select_for_update().values_list("pk"))
_chain_end = Prepared(Job.objects.filter(pk=Arg("job")).values_list("seq", "head"))


@contextmanager
def change(*, durable: bool = False) -> Iterator[None]:
    """Rows read before entering may be out of date: read them again inside. Changes may nest."""
    if _events.get() is not None:
        yield
        return
    events: list[Event] = []
    token = _events.set(events)
    try:
        with _turn(), _synced(durable), transaction.atomic():
            # SQLite has locked the whole file already.
            if connection.features.has_select_for_update and not _lock_gate():
                Gate.objects.select_for_update().get_or_create(pk=1)
            yield
            _append(events)
    finally:
        _events.reset(token)


@contextmanager
def _turn() -> Iterator[None]:
    if not _in_process.acquire(blocking=False):
        database.release()  # the queue could hold the whole pool, and the thread at its head have none
        _in_process.acquire()
    try:
        yield
    finally:
        _in_process.release()


def evict_frozen() -> None:
    """Ends a session that holds the gate and has long said nothing.

    PostgreSQL does that itself between two statements, but not if the process froze in the middle of a
    batch of them, or of reading an answer.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(FROZEN, [Gate._meta.db_table])


def record(job: Job, kind: str, /, order: Order | None = None, actor: str = WAVECARD, **data: object) -> None:
    events = _events.get()
    if events is None:
        raise RuntimeError("An event belongs to a change.")
    plain = json.loads(json.dumps(data, default=str), parse_float=_number)  # hashed as it will be read back
    key = order.key if order else ""
    events.append(Event(job_id=job.pk, at=timezone.now(), kind=kind, order=key, actor=actor, data=plain))


def _number(text: str) -> float:
    """PostgreSQL gives 1e+18 back as an integer, and -0.0 without its sign."""
    value = float(text)
    return int(value) if abs(value) >= 1e16 else value + 0.0


def _append(events: list[Event]) -> None:
    by_job = defaultdict(list)
    for event in events:
        by_job[event.job_id].append(event)
    for job_id, lines in by_job.items():
        ((seq, head),) = _chain_end(job=job_id)
        for event in lines:
            event.seq = seq = seq + 1
            event.hash = head = chained(head, event.line())
        bulk.update_rows(Job, ["seq", "head", "changed_at"], [[seq, head, lines[-1].at, job_id]])
    bulk.insert_all(events)


@contextmanager
def _synced(durable: bool) -> Iterator[None]:
    """SQLite may lose its last commits to a power cut. An attempt can run again, but a decision cannot."""
    if not durable or connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA synchronous=FULL")
        cursor.execute("PRAGMA cache_size=-100000")  # KB; a submit or a yes may touch every order
        try:
            yield
        finally:
            cursor.execute("PRAGMA synchronous=NORMAL")
            cursor.execute("PRAGMA cache_size=-2000")
