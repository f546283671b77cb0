"""Runs plain SQL through Django's cursor, for the statements of every claim and hand-in.

Django takes several times as long to build a queryset as the database takes to answer it, and these run
under the lock. Each statement is a named constant beside its caller, and is the same on both databases.
It marks a parameter as `:name`. A list stands for all its values, as in `id IN (:ids)`.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, models

M = TypeVar("M", bound=models.Model)

PARAMETER = re.compile(r"(?<![:\w]):(\w+)")
MOMENT: "models.DateTimeField[datetime, datetime]" = models.DateTimeField()


def rows(statement: str, **values: object) -> list[Any]:
    """Returns the statement's rows as the driver gives them: JSON is text, and SQLite has no decimals."""
    with connection.cursor() as cursor:
        cursor.execute(*_bind(statement, values))
        return list(cursor.fetchall())


def instances(model: type[M], statement: str, **values: object) -> list[M]:
    """Returns the rows of a statement that starts with `SELECT *` from the model's table, as instances.

    `raw()` does the same, but works out on every call how to read each column, which is slow.
    """
    names, select = _columns(model)
    found = rows(statement.replace("SELECT *", select, 1), **values)
    return [model.from_db(DEFAULT_DB_ALIAS, names, _converted(model, row)) for row in found]


def by_id(model: type[M], ids: Iterable[int | None]) -> dict[int, M]:
    """Returns the instances with these ids, in their order. It is `in_bulk`, without building a queryset."""
    statement = f"SELECT * FROM {model._meta.db_table} WHERE id IN (:ids) ORDER BY id"
    wanted = list(set(ids) - {None})
    return {each.pk: each for each in instances(model, statement, ids=wanted)} if wanted else {}


@cache
def stored_fields(model: type[models.Model]) -> list[Any]:
    """Returns the fields that have a column in the model's table, in the model's order."""
    return [field for field in model._meta.get_fields() if field.concrete and not field.many_to_many]


@cache
def _columns(model: type[models.Model]) -> tuple[list[str], str]:
    """Returns the columns' names, and their SELECT. A table has them in the order of its migrations."""
    names = [field.attname for field in stored_fields(model)]
    return names, "SELECT " + ", ".join(f'"{name}"' for name in names)


def _converted(model: type[models.Model], row: Sequence[Any]) -> list[Any]:
    pairs = zip(_readers(model), row, strict=True)
    return [read(value) if read and value is not None else value for read, value in pairs]


@cache
def _readers(model: type[models.Model]) -> list[Callable[[Any], object] | None]:
    return list(map(_reader, stored_fields(model)))


def _reader(field: Any) -> Callable[[Any], object] | None:
    """Returns what turns a driver's value into the field's, where those differ."""
    match field:
        case models.JSONField():
            return json.loads
        case models.DecimalField():
            return lambda number: round(Decimal(str(number)), field.decimal_places)
        case models.DateTimeField():
            return lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _bind(statement: str, values: Mapping[str, object]) -> tuple[str, list[Any]]:
    """Returns the statement with Django's placeholders, and the parameters in their order."""
    bound, *parts = _split(statement)
    params: list[Any] = []
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        if isinstance(value := values[name], datetime):
            value = MOMENT.get_db_prep_value(value, connection)
        params += (members := value if isinstance(value, list) else [value])
        bound += (", ".join(["%s"] * len(members)) or "NULL") + text
    return bound, params


_split = lru_cache(maxsize=256)(PARAMETER.split)
