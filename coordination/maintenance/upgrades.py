"""Brings a database up to this version when it is opened."""

import logging

from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from coordination.db import database
from coordination.errors import Refused
from coordination.maintenance.schema import Schema
from coordination.rules.text import some

logger = logging.getLogger(__name__)


def ensure_migrated() -> None:
    """Creates or upgrades the tables. An existing database is backed up before an upgrade."""
    with database.setting_up():
        _upgrade()


def _upgrade() -> None:
    schema = Schema(connection)
    schema.refuse_newer("This database")
    if not schema.outdated:
        return
    if any(app == "coordination" for app, _ in schema.applied):
        from coordination.maintenance.backups import back_up

        _refuse_under_workers(schema)
        logger.warning("Upgrading the database. It was backed up to %s", back_up())
    elif connection.vendor == "sqlite":
        with connection.cursor() as cursor:  # so that deleting can give space back without a long lock
            cursor.execute("PRAGMA auto_vacuum = INCREMENTAL")
            cursor.execute("VACUUM")
    call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


def _refuse_under_workers(schema: Schema) -> None:
    workers = schema.models().get_model("coordination", "Worker").objects
    if names := list(workers.filter(alive_until__gt=timezone.now()).values_list("name", flat=True)):
        raise Refused(
            f"The database needs an upgrade, but workers of the earlier version are running: {some(names)}. "
            "Stop them, and try again."
        )
