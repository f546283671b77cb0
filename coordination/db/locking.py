"""Makes every change to a job under one lock, in one transaction, with its events.

Counting rows and then claiming with SKIP LOCKED lets racing workers pass a limit. One lock enforces every
limit at once, with the same code on both databases. Changes are short: nothing waits for an agent here.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction
from django.utils.module_loading import import_string

from coordination.db import database, events, sql
from coordination.models import Gate

# PostgreSQL's settings during a change. They are not the session's, which a pooler such as PgBouncer shares.
SETTINGS = {
    "idle_in_transaction_session_timeout": "30s",  # a frozen process must not hold the lock for ever
    "lock_timeout": "60s",
    "jit": "off",  # compiling a statement over a whole job takes longer than it saves
}

TAKE_LOCK = "SELECT id FROM coordination_gate FOR UPDATE"

FROZEN = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
WHERE datname = current_database() AND usename = current_user AND relation = 'coordination_gate'::regclass
AND mode = 'RowShareLock' AND wait_event_type = 'Client'
AND now() - state_change > nullif(current_setting('idle_in_transaction_session_timeout'), '0')::interval
"""

# Threads queue here without holding a connection, and without SQLite's sleeping busy handler.
_in_process = threading.Lock()


@contextmanager
def locked(*, durable: bool = False) -> Iterator[None]:
    """Runs the block as one change: under the lock, in a transaction that also stores its events.

    Rows read before entering may be out of date: read them again inside. Changes may nest.
    """
    if events.in_change():
        yield
        return
    # Imported before the lock is taken, and not after the commit: the first import is slow.
    after_commit = settings.WAVECARD_AFTER_COMMIT and import_string(settings.WAVECARD_AFTER_COMMIT)
    with _turn(), _synced(durable), transaction.atomic():
        if after_commit:
            transaction.on_commit(after_commit)
        if connection.vendor == "postgresql":  # SQLite has locked the whole file already
            _apply_settings()
            if not sql.rows(TAKE_LOCK):
                Gate.objects.select_for_update().get_or_create(pk=1)
        with events.collecting():
            yield


def _apply_settings() -> None:
    """Applies `SETTINGS` until the transaction ends, but for those that the database's URL gives."""
    given = connection.settings_dict["OPTIONS"].get("options", "").replace("-", "_")
    ours = [f"SET LOCAL {name} = '{value}';" for name, value in SETTINGS.items() if f"{name}=" not in given]
    with connection.cursor() as cursor:
        cursor.execute(" ".join(ours))


@contextmanager
def _turn() -> Iterator[None]:
    """Waits until no other thread of this process is making a change."""
    if not _in_process.acquire(blocking=False):
        database.release()  # the queue could hold the whole pool, and the thread at its head have none
        _in_process.acquire()
    try:
        yield
    finally:
        _in_process.release()


def evict_frozen() -> None:
    """Ends a session that holds the lock and has long said nothing.

    PostgreSQL does that itself between two statements, but not if the process froze in the middle of a batch
    of them, or of reading an answer.
    """
    if connection.vendor == "postgresql":
        with transaction.atomic():
            _apply_settings()
            sql.rows(FROZEN)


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
