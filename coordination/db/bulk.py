"""Writes rows without compiling SQL each time: tens of thousands at once, or a few for every hand-in."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

from coordination.db.prepared import RETURNING, execute, execute_many

T = TypeVar("T")


def chunks(values: Iterable[T], size: int = 10_000) -> Iterator[list[T]]:
    """Yields the values in lists of `size`, since SQLite takes 32,766 parameters in one statement."""
    remaining = iter(values)
    while chunk := list(islice(remaining, size)):
        yield chunk


def insert_all(instances: Sequence[models.Model], *, unless_there: bool = False) -> None:
    """Inserts the instances, without setting their ids."""
    _insert(instances, " ON CONFLICT DO NOTHING" * unless_there)


def create_all(instances: Sequence[models.Model]) -> None:
    """Inserts the instances and sets their ids, which the database gives out in the rows' order."""
    for instance, (pk,) in zip(instances, sorted(_insert(instances, RETURNING)), strict=True):
        instance.pk, instance._state.adding, instance._state.db = pk, False, DEFAULT_DB_ALIAS


def save_all(instances: Sequence[models.Model], *names: str) -> None:
    """Saves the named fields of the instances."""
    if instances:
        sql, fields = _update_sql(type(instances[0]), names)
        execute_many(sql, _prepared(fields, _rows(instances, fields)))


def update_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Updates the named fields. Each row holds their values, then the primary key."""
    sql, fields = _update_sql(model, tuple(names))
    for chunk in chunks(rows):
        execute_many(sql, _prepared(fields, chunk))


def _insert(instances: Sequence[models.Model], ending: str) -> list[Any]:
    """PostgreSQL gets the rows as one JSON value: adapting each value would take longer than storing it."""
    if not instances:
        return []
    one, many, fields = _insert_sql(type(instances[0]))
    rows = _rows(instances, fields)
    if connection.vendor == "postgresql" and not any(isinstance(f, models.BinaryField) for f in fields):
        columns = [field.column for field in fields]
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        return execute(many + ending, [json.dumps(records, default=str)])
    if ending == RETURNING:
        return [returned for row in _prepared(fields, rows) for returned in execute(one + ending, row)]
    execute_many(one + ending, _prepared(fields, rows))
    return []


@cache
def _insert_sql(model: type[models.Model]) -> tuple[str, str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    table, columns = f'"{model._meta.db_table}"', ", ".join(f'"{field.column}"' for field in fields)
    start, marks = f"INSERT INTO {table} ({columns})", ", ".join(["%s"] * len(fields))
    many = f"{start} SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s)"
    return f"{start} VALUES ({marks})", many, fields


@cache
def _update_sql(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    columns = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f'UPDATE "{model._meta.db_table}" SET {columns} WHERE id = %s', [*fields, model._meta.pk]


def _rows(instances: Iterable[models.Model], fields: Sequence[Any]) -> list[list[Any]]:
    return [[getattr(instance, field.attname) for field in fields] for instance in instances]


def _prepared(fields: Sequence[Any], rows: Iterable[Sequence[Any]]) -> list[list[Any]]:
    database, preparers = connections[DEFAULT_DB_ALIAS], list(map(_preparer, fields))
    return [[prepare(value, database) for prepare, value in zip(preparers, row, strict=True)] for row in rows]


@cache
def _preparer(field: Any) -> Callable[[Any, Any], Any]:
    """`get_db_prep_save`, with a short cut for the values that it would not change, or only serialise."""
    if isinstance(field, models.JSONField):
        return lambda value, database: None if value is None else "[]" if value == [] else json.dumps(value)
    as_they_are = () if isinstance(field, models.DecimalField) else (str, int, bool, type(None))
    return lambda value, database: (
        value if type(value) in as_they_are else field.get_db_prep_save(value, database)
    )
