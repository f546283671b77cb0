"""Writes rows without compiling SQL each time: tens of thousands at once, or a few for every hand-in."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

from coordination.db.sql import stored_fields

T = TypeVar("T")

RETURNING = " RETURNING id"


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
        model = type(instances[0])
        update_rows(model, names, _rows(instances, _update_sql(model, names)[2]))


def update_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Updates the named fields. Each row holds their values, then the primary key."""
    one, many, fields = _update_sql(model, tuple(names))
    for chunk in chunks(rows):
        if _takes_json(fields) and len(chunk) > 1:
            _execute(many, [_as_json(fields, chunk), [row[-1] for row in chunk]])
        else:
            _execute_many(one, _adapted(fields, chunk))


def set_all(model: type[models.Model], ids: Iterable[int], name: str, value: object) -> None:
    """Gives one field the same value in the rows with these ids."""
    field, _ = _update_sql(model, (name,))[2]
    for chunk in chunks(ids):
        marks = ", ".join(["%s"] * len(chunk))
        _execute(
            f'UPDATE "{model._meta.db_table}" SET "{field.column}" = %s WHERE id IN ({marks})',
            [value, *chunk],
        )


def _insert(instances: Sequence[models.Model], ending: str) -> list[Any]:
    if not instances:
        return []
    one, many, fields = _insert_sql(type(instances[0]))
    rows = _rows(instances, fields)
    if _takes_json(fields):
        return _execute(many + ending, [_as_json(fields, rows)])
    if ending == RETURNING:
        return [returned for row in _adapted(fields, rows) for returned in _execute(one + ending, row)]
    _execute_many(one + ending, _adapted(fields, rows))
    return []


def _takes_json(fields: Sequence[Any]) -> bool:
    """Returns whether the rows go as one JSON value, in one statement.

    On PostgreSQL, adapting each value and planning each statement would take longer than storing the rows.
    """
    return connection.vendor == "postgresql" and not any(isinstance(f, models.BinaryField) for f in fields)


def _as_json(fields: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    columns = [field.column for field in fields]
    return json.dumps([dict(zip(columns, row, strict=True)) for row in rows], default=str)


def _execute(sql: str, params: Sequence[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if sql.endswith(RETURNING) else []


def _execute_many(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    with connection.cursor() as cursor:
        if len(rows) == 1:  # psycopg would set up a pipeline for it
            cursor.execute(sql, rows[0])
        else:
            cursor.executemany(sql, rows)


@cache
def _insert_sql(model: type[models.Model]) -> tuple[str, str, list[Any]]:
    """Returns the statements for one row and for rows as JSON, and the fields of a row."""
    fields = [field for field in stored_fields(model) if not isinstance(field, models.AutoField)]
    table, columns = f'"{model._meta.db_table}"', ", ".join(f'"{field.column}"' for field in fields)
    start, marks = f"INSERT INTO {table} ({columns})", ", ".join(["%s"] * len(fields))
    many = f"{start} SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s)"
    return f"{start} VALUES ({marks})", many, fields


@cache
def _update_sql(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, str, list[Any]]:
    """Returns the statements for one row and for rows as JSON, and the fields of a row."""
    fields: list[Any] = [model._meta.get_field(name) for name in (*names, "id")]
    table, columns = f'"{model._meta.db_table}"', [f'"{field.column}"' for field in fields[:-1]]
    marks, copies = ", ".join(f"{c} = %s" for c in columns), ", ".join(f"{c} = given.{c}" for c in columns)
    # The ids are given again, as PostgreSQL cannot count the rows in the JSON and might scan the table.
    many = (
        f"UPDATE {table} SET {copies} FROM json_populate_recordset(NULL::{table}, %s) given "
        f"WHERE {table}.id = given.id AND {table}.id = ANY(%s)"
    )
    return f"UPDATE {table} SET {marks} WHERE id = %s", many, fields


def _rows(instances: Iterable[models.Model], fields: Sequence[Any]) -> list[list[Any]]:
    return [[getattr(instance, field.attname) for field in fields] for instance in instances]


def _adapted(fields: Sequence[Any], rows: Iterable[Sequence[Any]]) -> list[list[Any]]:
    database, preparers = connections[DEFAULT_DB_ALIAS], list(map(_preparer, fields))
    return [[prepare(value, database) for prepare, value in zip(preparers, row, strict=True)] for row in rows]


@cache
def _preparer(field: Any) -> Callable[[Any, Any], Any]:
    """Returns `get_db_prep_save`, with a short cut for values that it would leave alone or only serialise."""
    if isinstance(field, models.JSONField):
        return lambda value, database: None if value is None else "[]" if value == [] else json.dumps(value)
    as_they_are = () if isinstance(field, models.DecimalField) else (str, int, bool, type(None))
    return lambda value, database: (
        value if type(value) in as_they_are else field.get_db_prep_save(value, database)
    )
