"""The table's SQL, spelled for each database so that both filter and sort alike.

They read a value by the rules of `values.value_of`, which the charts use.
"""

from typing import Any

from django.db.models import Aggregate, FloatField, Func, TextField
from django.db.models.expressions import Combinable

from dashboard.pages.results.values import LONGEST, NUMBER, SPACE

# Each reads a value that is called v. SQLite has no patterns, but knows a JSON number.
# The colon follows the digits, so most texts need no parsing.
SQLITE_NUMBER = """CASE WHEN typeof(v) <> 'text' THEN v WHEN v > ':' OR NOT json_valid(v) THEN NULL
    WHEN json_type(v) IN ('integer', 'real') AND v NOT GLOB '*[eE]*[0-9][0-9][0-9]*'
    THEN CAST(v AS REAL) END"""
POSTGRESQL_NUMBER = f"CASE WHEN v ~ '^{NUMBER.pattern}$' THEN v::float8 END"
ONCE = "LIMIT 1 OFFSET 0"  # keeps SQLite from writing a subquery out again wherever its value is named
TRIMMED = f"trim(substr(CAST(%(expressions)s AS text), 1, {LONGEST}), '{SPACE}')"


class Member(Func):
    """A value of a JSON object by its key, or by a variable's name and then a key.

    Django's own lookup takes a key of digits for an index, and on SQLite finds no key that holds a quote.
    """

    output_field = TextField()

    def __init__(self, document: Combinable, *keys: str) -> None:
        super().__init__(document)
        self.keys = keys

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        document, params = compiler.compile(self.source_expressions[0])
        value = "CASE WHEN type IN ('true', 'false') THEN type ELSE value END"
        sql = f"(SELECT {value} AS v FROM json_each({document}, %s) WHERE key = %s {ONCE})"
        return sql, [*params, ".".join(["$", *self.keys[:-1]]), self.keys[-1]]

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        document, params = compiler.compile(self.source_expressions[0])
        return f"({document} #>> %s)", [*params, list(self.keys)]


class AsText(Func):
    """A value as a text. A blank is the empty one."""

    template = f"coalesce({TRIMMED}, '')"
    output_field = TextField()


class _OfValue(Func):
    """A formula in v, which is worked out only once however often the formula names it."""

    sqlite: str
    postgresql: str

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        selects_v = isinstance(self.source_expressions[0], Member)
        source = "%(expressions)s" if selects_v else "(SELECT %(expressions)s AS v)"
        return self.as_sql(compiler, connection, template=f"(SELECT {self.sqlite} FROM {source})")

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = f"(SELECT {self.postgresql} FROM (SELECT {TRIMMED} AS v OFFSET 0) AS once)"
        return self.as_sql(compiler, connection, template=template)


class AsNumber(_OfValue):
    """The number that a value is or spells, and otherwise NULL."""

    sqlite, postgresql = SQLITE_NUMBER, POSTGRESQL_NUMBER
    output_field = FloatField()


class SortKey(_OfValue):
    """Puts numbers by size before texts, in which a to z equal their capitals. A blank is NULL."""

    sqlite = f"""CASE WHEN v > ':' THEN lower(v) WHEN typeof(v) <> 'text' THEN v
        ELSE coalesce({SQLITE_NUMBER}, nullif(lower({TRIMMED % {"expressions": "v"}}), '')) END"""
    postgresql = f"""CASE WHEN v <> '' THEN ROW({POSTGRESQL_NUMBER},
        CASE WHEN {POSTGRESQL_NUMBER} IS NULL THEN lower(v COLLATE "C") END) END"""
    output_field = TextField()


class Joined(Aggregate):
    """This whole number of every row, with commas between. Fetching the rows would take longer."""

    name, function = "joined", "string_agg"
    template = "%(function)s(%(expressions)s::text, ',')"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="group_concat(%(expressions)s)")
