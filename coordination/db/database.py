"""Sets up, probes and releases database connections."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from filelock import FileLock

from coordination.errors import Refused

# What passes once the database is back. A session that was ended for idling raises InternalError.
DOWN = (OperationalError, InterfaceError, InternalError)
SETUP = 0x57415645  # the key of an advisory lock
OLDEST_SQLITE = (3, 35)  # the first with RETURNING


@contextmanager
def setting_up() -> Iterator[None]:
    """Admits one process at a time: of this home, and on PostgreSQL of all machines."""
    refuse_old_sqlite()
    with FileLock(settings.WAVECARD_HOME / "setup.lock"):
        if connection.vendor == "sqlite":
            yield
            return
        with _advisory_lock():
            yield


@contextmanager
def _advisory_lock() -> Iterator[None]:
    """Holds the lock `SETUP` in a transaction, since a pooler such as PgBouncer shares sessions.

    It waits between transactions, or the waiting could fill that pool and leave the holder no connection.
    """
    with _unpooled() as own:
        while True:
            with own.transaction():
                own.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                if own.execute("SELECT pg_try_advisory_xact_lock(%s)", [SETUP]).fetchone()[0]:
                    yield
                    return
            time.sleep(0.05)


def refuse_old_sqlite() -> None:
    """Refuses a SQLite library that lacks some of the SQL in use, before a statement fails on it."""
    if connection.vendor != "sqlite":
        return
    fix = "Use a Python with a newer SQLite, or set WAVECARD_DATABASE_URL to a PostgreSQL database."
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        raise Refused(f"This Python has SQLite {found}, and Wavecard needs {needed} or later. {fix}")
    with closing(sqlite3.connect(":memory:")) as probe:
        try:
            probe.execute("SELECT json('1')")
        except sqlite3.OperationalError as error:
            raise Refused(f"This Python's SQLite was built without its JSON functions. {fix}") from error


def answers() -> bool:
    """Returns whether the database answers a query."""
    try:
        with connection.cursor() if connection.vendor == "sqlite" else _unpooled() as asked:
            asked.execute("SELECT 1 FROM django_migrations")
    except DOWN:
        return False
    return True


@contextmanager
def _unpooled() -> Iterator[Any]:
    """Opens a connection outside the pool, which fails at once and says why.

    The pool would wait, and then say only that it has waited.
    """
    import psycopg

    with connection.wrap_database_errors:
        options = connection.get_connection_params()  # type: ignore[attr-defined,unused-ignore]
        with closing(psycopg.connect(**options, autocommit=True)) as own:
            yield own


def release() -> None:
    """Gives this thread's connection back before a long wait. SQLite's costs nothing to keep."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()
