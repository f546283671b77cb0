"""Opening the database, and letting go of it."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock


def ensure_migrated() -> None:
    with FileLock(settings.WAVECARD_HOME / "setup.lock"):  # SQLite's file must be made by one process
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


def release() -> None:
    """Gives this thread's connection back before a long wait. SQLite's costs nothing to keep."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()
