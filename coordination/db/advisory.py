"""Takes PostgreSQL's advisory locks for `locking.py`.

All of them end with the transaction, since a pooler such as PgBouncer shares sessions.
"""

import zlib
from collections.abc import Collection, Iterable

from django.db import connection, transaction

from coordination.db import sql

# A lock has two keys: one of these kinds, and then a job's id or a name's checksum.
EVERYTHING, NAME, JOB = 0x57410001, 0x57410002, 0x57410003

# PostgreSQL's settings during a change.
SETTINGS = {
    "idle_in_transaction_session_timeout": "30s",  # a frozen process must not hold a lock for ever
    "lock_timeout": "60s",
    "jit": "off",  # compiling a statement over a whole job takes longer than it saves
}

TAKE_EVERYTHING = f"SELECT pg_advisory_xact_lock({EVERYTHING}, 0)"
SHARE_EVERYTHING = f"SELECT pg_advisory_xact_lock_shared({EVERYTHING}, 0)"
TAKE_NAMED = f"SELECT id, pg_advisory_xact_lock({JOB}, id::int) FROM coordination_job WHERE name = :name"
TRY_JOBS = f"SELECT id FROM unnest(ARRAY[:jobs]::int[]) id WHERE pg_try_advisory_xact_lock({JOB}, id)"
# OFFSET keeps the test out of the inner query, where it would lock every candidate.
TRY_FIRST = f"SELECT id FROM ({{}} OFFSET 0) job WHERE pg_try_advisory_xact_lock({JOB}, id::int) LIMIT 1"

FROZEN = f"""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
WHERE datname = current_database() AND usename = current_user AND locktype = 'advisory'
AND classid = {EVERYTHING} AND granted AND wait_event_type = 'Client'
AND now() - state_change > nullif(current_setting('idle_in_transaction_session_timeout'), '0')::interval
"""


def take_everything() -> None:
    _begin(TAKE_EVERYTHING)


def take_jobs(job_ids: Iterable[int]) -> None:
    _begin(SHARE_EVERYTHING, *(f"SELECT pg_advisory_xact_lock({JOB}, {pk:d})" for pk in sorted(job_ids)))


def take_name(name: str) -> set[int]:
    """Takes the lock of a job's name, and that of the job. Returns its id, if there is such a job."""
    _begin(SHARE_EVERYTHING, f"SELECT pg_advisory_xact_lock({NAME}, {zlib.crc32(name.encode()) >> 1})")
    return {pk for pk, _ in sql.rows(TAKE_NAMED, name=name)}


def try_jobs(job_ids: Collection[int]) -> set[int]:
    """Takes those of the jobs' locks that are free, and returns their ids."""
    return {pk for (pk,) in sql.rows(TRY_JOBS, jobs=list(job_ids))}


def try_first(candidates: str) -> set[int]:
    """Takes the first free lock among the jobs whose ids this query gives, and returns that id, if any."""
    return {pk for (pk,) in sql.rows(TRY_FIRST.format(candidates))}


def evict_frozen() -> None:
    """Ends the sessions that hold a lock and have long said nothing. Every change holds `EVERYTHING`.

    PostgreSQL does that itself between two statements, but not if the process froze in the middle of a batch
    of them, or of reading an answer.
    """
    if connection.vendor == "postgresql":
        with transaction.atomic():
            _begin(FROZEN)


def _begin(*statements: str) -> None:
    """Applies `SETTINGS`, but for those that the URL gives, and runs the statements, in one round trip."""
    given = connection.settings_dict["OPTIONS"].get("options", "").replace("-", "_")
    ours = [f"SET LOCAL {name} = '{value}'" for name, value in SETTINGS.items() if f"{name}=" not in given]
    with connection.cursor() as cursor:
        cursor.execute("; ".join([*ours, *statements]))
