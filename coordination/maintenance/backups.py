"""Backs the database up, and restores it.

A backup is one SQLite file, whichever database it came from. So a restore also moves between the two.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.sqlite3.base import DatabaseWrapper as SQLite
from django.db.models import BinaryField, Model
from django.utils import timezone

from coordination.db import deltas
from coordination.db.bulk import chunks
from coordination.db.locking import locked
from coordination.errors import BadInput, Refused
from coordination.maintenance.schema import Schema
from coordination.models import Blob, Job, User, Worker
from coordination.rules.files import digest

ALIAS = "backup"


def back_up(target: Path | None = None) -> Path:
    """Writes a backup of one moment, while workers go on, and returns its path.

    The file appears whole or not at all.
    """
    target = _backup_path(target)
    with tempfile.TemporaryDirectory(prefix=".wavecard-", dir=target.parent) as folder:
        partial = Path(folder, "backup")
        partial.touch(mode=0o600)
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(partial)])
        else:
            _dump(partial)
        with _opened(partial) as backup, backup.cursor() as cursor:
            cursor.execute(f"DELETE FROM {Worker._meta.db_table}")  # none runs where it is restored
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.rename(target)
    return target


def _backup_path(target: Path | None) -> Path:
    """Returns the path for a new backup. In a folder, it is named after the time."""
    if target is None:
        target = Path(settings.WAVECARD_HOME, "backups")
        target.mkdir(mode=0o700, exist_ok=True)
    if target.is_dir():
        target /= f"wavecard-{timezone.now():%Y%m%d-%H%M%S-%f}.sqlite3"
    if os.path.lexists(target):
        raise Refused(f"{target} exists, and a backup overwrites nothing. Choose another name.")
    if not target.parent.is_dir():
        raise BadInput(f"There is no folder {target.parent}.")
    return target.absolute()


def _dump(file: Path) -> None:
    """Copies one moment of a PostgreSQL database into an SQLite file."""
    schema = Schema(connection)
    with _opened(file) as backup:
        Schema(backup).build(schema.applied)
        with transaction.atomic(), transaction.atomic(ALIAS), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            _copy(_tables(schema.models()), connection, backup)


def restore(file: Path) -> None:
    """Loads a backup into an empty database, whole or not at all.

    A backup of an earlier version is upgraded on the way.
    """
    if not file.is_file():
        raise BadInput(f"There is no file {file}.")
    _refuse_unless_empty()
    with (
        tempfile.TemporaryDirectory(prefix="restoring-", dir=settings.WAVECARD_HOME) as folder,
        _opened(shutil.copyfile(file, Path(folder, "backup"))) as backup,
    ):
        _prepare(backup, file)
        with locked(durable=True):
            _refuse_unless_empty()
            _copy([model for model in _tables(apps) if model is not Worker], backup, connection)


def _refuse_unless_empty() -> None:
    if Job.objects.exists() or User.objects.exists():
        raise Refused(
            "This database has jobs or accounts, and a restore overwrites nothing. "
            "Set WAVECARD_HOME to a new folder, or WAVECARD_DATABASE_URL to an empty database."
        )


def _prepare(backup: BaseDatabaseWrapper, file: Path) -> None:
    """Checks that the copy of a backup is undamaged, and migrates it to this version."""
    try:
        schema = Schema(backup)
        if not any(app == "coordination" for app, _ in schema.applied):
            raise BadInput(f"{file} is not a backup of Wavecard.")
        schema.refuse_newer(str(file))
        with backup.cursor() as cursor:
            if (found := cursor.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise DatabaseError(found)
        schema.build(schema.latest)
        for name, base, data in Blob.objects.using(ALIAS).values_list("pk", "base", "data").iterator(1):
            whole = dict(deltas.rebuild([name], ALIAS)).get(name, b"") if base else bytes(data)
            if digest(whole) != name:
                raise DatabaseError(f"the stored file {name} has other contents")
    except DatabaseError as error:
        raise BadInput(f"{file} is damaged, or is not a backup of Wavecard: {error}.") from error


@contextmanager
def _opened(file: Path) -> Iterator[BaseDatabaseWrapper]:
    """Opens an SQLite file as a temporary Django connection."""
    config: dict[str, Any] = {"NAME": str(file), "OPTIONS": {"init_command": "PRAGMA synchronous=OFF"}}
    connections[ALIAS] = SQLite(connection.settings_dict | config, ALIAS)
    try:
        with closing(connections[ALIAS]) as backup:
            yield backup
    finally:
        del connections[ALIAS]


def _tables(registry: Apps) -> list[type[Model]]:
    return [model for model in registry.get_models(include_auto_created=True) if not model._meta.proxy]


def _copy(models: list[type[Model]], source: BaseDatabaseWrapper, target: BaseDatabaseWrapper) -> None:
    """Replaces the target's rows of these models with the source's.

    Both databases test foreign keys at commit, so the tables may come in any order.
    """
    quote = target.ops.quote_name
    with target.cursor() as cursor:
        for model in models:
            fields: Any = model._meta.concrete_fields
            table, columns = quote(model._meta.db_table), ", ".join(quote(field.column) for field in fields)
            insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
            size = 2 if any(isinstance(field, BinaryField) for field in fields) else 1000  # 64 MB a file
            rows = model._base_manager.using(source.alias).order_by()
            cursor.execute(f"DELETE FROM {table}")  # migrating has filled some
            for chunk in chunks(rows.values_list(*(field.attname for field in fields)).iterator(size), size):
                pairs = (zip(fields, row, strict=True) for row in chunk)
                cursor.executemany(
                    insert, [[field.get_db_prep_save(value, target) for field, value in row] for row in pairs]
                )
        for statement in target.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
