"""Sets up, probes and releases database connections."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from filelock import FileLock

# What passes once the database is back. A session that was ended for idling raises InternalError.
DOWN = (OperationalError, InterfaceError, InternalError)
SETUP = 0x57415645  # the key of an advisory lock


@contextmanager
def setting_up() -> Iterator[None]:
    """Admits one process at a time: of this home, and on PostgreSQL of all machines."""
    with FileLock(settings.WAVECARD_HOME / "setup.lock"):
        if connection.vendor == "sqlite":
            yield
            return
        with _unpooled() as own:
            own.execute("SET lock_timeout = 0")
            own.execute("SELECT pg_advisory_lock(%s)", [SETUP])
            yield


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
