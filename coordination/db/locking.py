"""Makes every change to a job under that job's lock, in one transaction, with its events.

Counting rows and then claiming with SKIP LOCKED lets racing workers pass a limit. Every limit belongs to one
job, so its lock enforces them all at once. Changes are short: nothing waits for an agent here. SQLite has one
writer at a time, so there every change holds every job.

On PostgreSQL no changes can wait for each other in a circle, because all wait in the same order:

1. For the lock on everything. A change to jobs shares it, and a change to what jobs share takes it alone.
2. For the lock on a name, if it is a submit.
3. For the locks of its jobs, by rising id. It names them as it begins. Later it may only try for more,
   which never waits. The rows that it then writes belong to those jobs.
4. For stored files, which jobs share. It inserts them last of all, by rising digest.
"""

import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import connection, models, transaction
from django.utils.module_loading import import_string

from coordination.db import advisory, blobs, change, database, events
from coordination.models import Job

NO_JOB = 0  # `locked(NO_JOB)` begins a change that holds no job yet

_turns: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
_finding_turn = threading.Lock()


@contextmanager
def locked(*jobs: Job | int, durable: bool = False) -> Iterator[None]:
    """Runs the block as one change to these jobs: under their locks, in a transaction with its events.

    Without a job it locks everything, which is for what jobs share: accounts, lessons and freeing files.
    Rows read before entering may be out of date: read them again inside. A nested change joins the outer one,
    which must hold its jobs.
    """
    ids = frozenset(job.pk if isinstance(job, Job) else job for job in jobs) - {NO_JOB}

    def take() -> set[int] | None:
        if not jobs:
            advisory.take_everything()
            return None
        advisory.take_jobs(ids)
        return set(ids)

    if change.under_way():
        if not jobs and change.current().jobs is not None:
            raise RuntimeError("A change to some jobs cannot go on to lock everything.")
        change.current().require(ids)
        yield
    else:
        with _new_change(ids if jobs else None, take, durable):
            yield


def locked_by_name(name: str) -> AbstractContextManager[None]:
    """Begins a durable change to the job of this name. If it makes that job, it must `try_lock` it."""
    if change.under_way():
        raise RuntimeError("A name is locked before any job, so this change cannot be nested.")
    return _new_change(name, lambda: advisory.take_name(name), durable=True)


def locked_for(
    model: type[models.Model], *ids: int, job: str = "job", durable: bool = False
) -> AbstractContextManager[None]:
    """Is `locked` for the jobs of these rows, which may be gone. `job` is the path from a row to its job."""
    if connection.vendor == "sqlite" or change.under_way():  # there is no lock to choose
        return locked(NO_JOB, durable=durable)
    job_ids = model._default_manager.filter(pk__in=ids).values_list(job, flat=True)
    return locked(NO_JOB, *job_ids, durable=durable)


def try_lock(job_ids: Collection[int]) -> set[int]:
    """Adds to the current change those of the jobs that no other change holds, and returns the others."""
    current = change.current()
    if current.jobs is not None and (wanted := current.lacks(job_ids)):
        current.jobs |= advisory.try_jobs(wanted)
    return current.lacks(job_ids)


def try_lock_first(candidates: str) -> None:
    """Gives a change that holds no job the first free one among those whose ids this query gives."""
    if (current := change.current()).jobs == set():
        current.jobs = advisory.try_first(candidates)


def queue_for(jobs: Hashable) -> Hashable:
    """Returns a key that is equal for changes which wait for the same locks."""
    return None if connection.vendor == "sqlite" else jobs


def between_changes() -> AbstractContextManager[None]:
    """Admits a write that needs no job's lock.

    SQLite makes it wait all the same, by sleeping and trying again, which busy slots could starve.
    """
    return _turn(None) if connection.vendor == "sqlite" and not change.under_way() else nullcontext()


@contextmanager
def _new_change(jobs: Hashable, take: Callable[[], set[int] | None], durable: bool) -> Iterator[None]:
    """Runs the block as a change. `take` takes PostgreSQL's locks, and returns the jobs that they cover."""
    # Imported before the lock is taken, and not after the commit: the first import is slow.
    after_commit = settings.WAVECARD_AFTER_COMMIT and import_string(settings.WAVECARD_AFTER_COMMIT)
    with _turn(queue_for(jobs)), _synced(durable), transaction.atomic():
        if after_commit:
            transaction.on_commit(after_commit)
        with change.begun(None if connection.vendor == "sqlite" else take()) as made:
            yield
        events.append(made.events)
        blobs.insert(made.files)


@contextmanager
def _turn(queue: Hashable) -> Iterator[None]:
    """Waits until no other thread of this process is making a change in this queue.

    Threads wait here without holding a connection, and without SQLite's sleeping busy handler.
    """
    with _finding_turn:
        turn = _turns.setdefault(queue, threading.Lock())
    if not turn.acquire(blocking=False):
        database.release()  # the queue could hold the whole pool, and the thread at its head have none
        turn.acquire()
    try:
        yield
    finally:
        turn.release()


@contextmanager
def _synced(durable: bool) -> Iterator[None]:
    """Makes SQLite sync a durable change to disk.

    It may otherwise lose its last commits to a power cut. An attempt can run again, but a decision cannot.
    """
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
