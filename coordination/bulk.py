"""Touching tens of thousands of rows at once, on either database."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, models

T = TypeVar("T")


def chunks(values: Iterable[T], size: int = 10_000) -> Iterator[list[T]]:
    """SQLite takes 32,766 parameters in one statement."""
    remaining = iter(values)
    while chunk := list(islice(remaining, size)):
        yield chunk


def update_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row is the fields' values, then the primary key. `bulk_update` is some fifty times slower."""
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    quote = connection.ops.quote_name
    columns = ", ".join(f"{quote(field.column)} = %s" for field in fields)
    values = [
        [
            *(field.get_db_prep_save(value, connection) for field, value in zip(fields, row, strict=False)),
            row[-1],
        ]
        for row in rows
    ]
    if values:
        with connection.cursor() as cursor:
            cursor.executemany(f"UPDATE {quote(model._meta.db_table)} SET {columns} WHERE id = %s", values)
