"""Writing rows without compiling SQL each time: tens of thousands at once, or a few for every hand-in."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models

from coordination.prepared import execute

T = TypeVar("T")
M = TypeVar("M", bound=models.Model)


def chunks(values: Iterable[T], size: int = 10_000) -> Iterator[list[T]]:
    """SQLite takes 32,766 parameters in one statement."""
    remaining = iter(values)
    while chunk := list(islice(remaining, size)):
        yield chunk


def insert(instance: M) -> M:
    sql, fields = _insert(type(instance))
    [[instance.pk]] = _write(f"{sql} RETURNING id", fields, [_values(instance, fields)])
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS
    return instance


def insert_all(instances: Sequence[models.Model], *, unless_there: bool = False) -> None:
    """They do not learn their ids."""
    if instances:
        sql, fields = _insert(type(instances[0]))
        _write(
            sql + " ON CONFLICT DO NOTHING" * unless_there, fields, (_values(i, fields) for i in instances)
        )


def save(instance: models.Model, *names: str) -> None:
    save_all([instance], *names)


def save_all(instances: Sequence[models.Model], *names: str) -> None:
    if instances:
        sql, fields = _update(type(instances[0]), names)
        _write(sql, fields, (_values(instance, fields) for instance in instances))


def update_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row is the fields' values, then the primary key."""
    _write(*_update(model, tuple(names)), rows)


@cache
def _insert(model: type[models.Model]) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return (
        f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({", ".join(["%s"] * len(fields))})',
        fields,
    )


@cache
def _update(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    columns = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f'UPDATE "{model._meta.db_table}" SET {columns} WHERE id = %s', [*fields, model._meta.pk]


def _values(instance: models.Model, fields: Sequence[Any]) -> list[Any]:
    return [getattr(instance, field.attname) for field in fields]


def _write(sql: str, fields: Sequence[Any], rows: Iterable[Sequence[Any]]) -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    preparers = [_preparer(field, database.vendor) for field in fields]
    values = [
        [prepare(value, database) for prepare, value in zip(preparers, row, strict=True)] for row in rows
    ]
    return execute(database, sql, values) if values else []


@cache
def _preparer(field: Any, vendor: str) -> Callable[[Any, Any], Any]:
    """`get_db_prep_save`, with a short cut for the values that it would not change, or only serialise."""
    if isinstance(field, models.JSONField) and vendor == "sqlite":
        return lambda value, database: None if value is None else "[]" if value == [] else json.dumps(value)
    as_they_are = (
        () if isinstance(field, models.JSONField | models.DecimalField) else (str, int, bool, type(None))
    )
    return lambda value, database: (
        value if type(value) in as_they_are else field.get_db_prep_save(value, database)
    )
