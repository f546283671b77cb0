"""Querysets that are compiled once.

Django takes about a millisecond to turn a queryset into SQL, ten times what the database takes to answer.
The few queries that run for every claim and hand-in, behind the gate, are therefore prepared.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.query import ModelIterable, get_related_populators

T = TypeVar("T")

RETURNING = " RETURNING id"


class Arg(models.Expression):
    """Stands for a value that is given with each call."""

    def __init__(self, name: str, field: "models.Field[Any, Any] | None" = None) -> None:
        super().__init__(field or models.BigIntegerField())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Among(models.Lookup):
    """As `__in`, for any number of ids that are given with each call. The statement stays the same."""

    def __init__(self, field: str, name: str) -> None:
        super().__init__(models.F(field), Arg(name, models.JSONField()))

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return f"{self.process_lhs(compiler, connection)[0]} IN (SELECT value FROM json_each(%s))", [self.rhs]

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        ids = "ARRAY(SELECT jsonb_array_elements(%s)::bigint)"
        return f"{self.process_lhs(compiler, connection)[0]} = ANY({ids})", [self.rhs]


def execute(sql: str, params: Sequence[Any]) -> list[Any]:
    with _cursor(sql) as (cursor, sql):
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if sql.startswith("SELECT") or sql.endswith(RETURNING) else []


def execute_many(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    with _cursor(sql) as (cursor, sql):
        cursor.executemany(sql, rows)


@contextmanager
def _cursor(sql: str) -> Iterator[tuple[Any, str]]:
    """Inside a transaction it is the driver's own, with the SQL as that wants it: Django's cursor costs as
    much as SQLite's statement, and would have PostgreSQL plan each one anew."""
    database = connections[DEFAULT_DB_ALIAS]
    if not database.in_atomic_block:
        with database.cursor() as cursor:
            yield cursor, sql
        return
    database.validate_no_broken_transaction()
    with database.wrap_database_errors:
        if database.vendor == "sqlite":
            yield database.connection.cursor(), sql.replace("%s", "?")
        else:
            import psycopg

            yield psycopg.Cursor(database.connection), sql


class Prepared(Generic[T]):
    """Takes a queryset of models, with or without `select_related`, or of `values_list` tuples."""

    def __init__(self, queryset: "models.QuerySet[Any, T]") -> None:
        self._queryset = queryset
        self._compiled: dict[str, tuple[str, Sequence[Any], Callable[[Any], list[T]]]] = {}

    def __call__(self, **values: object) -> list[T]:
        database = connections[DEFAULT_DB_ALIAS]
        if database.vendor not in self._compiled:
            self._compiled[database.vendor] = self._compile()
        sql, params, convert = self._compiled[database.vendor]
        bound = [
            p.output_field.get_db_prep_value(values[p.name], database) if isinstance(p, Arg) else p
            for p in params
        ]
        return convert(execute(sql, bound))

    def _compile(self) -> tuple[str, Sequence[Any], Callable[[Any], list[T]]]:
        compiler: Any = self._queryset.query.chain().get_compiler(DEFAULT_DB_ALIAS)
        sql, params = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        make: Any = _model_maker(compiler) if self._queryset._iterable_class is ModelIterable else tuple
        return sql, params, lambda rows: list(map(make, compiler.apply_converters(rows, converters)))


def _model_maker(compiler: Any) -> Callable[[Sequence[Any]], models.Model]:
    """What `ModelIterable` does for each row."""
    model, columns = compiler.klass_info["model"], compiler.klass_info["select_fields"]
    own = slice(columns[0], columns[-1] + 1)
    names = [column.target.attname for column, *_ in compiler.select[own]]
    related = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)  # type: ignore[call-arg]

    def make(row: Sequence[Any]) -> models.Model:
        instance: models.Model = model.from_db(DEFAULT_DB_ALIAS, names, row[own])
        for populator in related:
            populator.populate(row, instance)
        for name, column in compiler.annotation_col_map.items():
            setattr(instance, name, row[column])
        return instance

    return make
