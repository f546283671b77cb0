"""The columns of the results table: what each is called, and where its values come from."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.db.models import Case, Expression, F, Value, When
from django.db.models.expressions import Combinable

from coordination.queries.summaries import FLAGGED
from coordination.results.table_rows import COST
from coordination.rules.status import WITH_RESULT
from dashboard.pages.presenters import marks
from dashboard.pages.results.expressions import Member
from dashboard.pages.results.rows import Row

MOST = 24  # columns of fields, and as many of variables


@dataclass(frozen=True)
class Column:
    key: str  # its name in an address
    title: str
    group: str
    expression: Combinable  # its value in a query of orders
    read: Callable[[Row], object]  # the same value in a row
    numeric: bool = False  # the expression is never a text


def _of_output(expression: Expression | F) -> Case:
    return Case(When(status__in=WITH_RESULT, then=expression))


POSITION = F("position") + 0  # or SQLite walks all of the job's wide rows by their position
MARK = Case(When(marks.having(marks.APPROVED), then=Value(marks.APPROVED)), default=F("status"))
SEVERITY = Case(When(FLAGGED, status__in=WITH_RESULT, then=-F("latest__summary__severity")))

ORDER = Column("order", "Order", "", POSITION, lambda row: row.name, numeric=True)
FLAGS = Column("flags", "Flags", "", SEVERITY, lambda row: row.flags, numeric=True)
OUTPUT = Column(
    "output", "First words", "output", _of_output(F("latest__summary__start")), lambda row: row.start
)
STATUS = Column("status", "Status", "", MARK, lambda row: row.mark)
AGENT = Column("agent", "Agent", "", _of_output(F("latest__agent__name")), lambda row: row.agent)
ATTEMPTS = Column("attempts", "Attempts", "", F("started"), lambda row: row.attempts, numeric=True)
PRICE = Column("cost", "Cost", "", COST, lambda row: row.cost, numeric=True)
FIXED = {column.key: column for column in (ORDER, FLAGS, OUTPUT, STATUS, AGENT, ATTEMPTS, PRICE)}


def find_column(key: str) -> Column | None:
    """Returns the column that a key names: `field.NAME`, `var.NAME`, `var.NAME.COLUMN` or a fixed one."""
    kind, dot, name = key.partition(".")
    if dot and kind == "field":
        return _field(name)
    if kind == "var" and (keys := name.split(".", 1))[0].isidentifier():
        return _variable(*keys)
    return FIXED.get(key)


def _field(name: str) -> Column:
    expression = Member(_of_output(F("latest__summary__fields")), name)
    return Column(f"field.{name}", name, "output", expression, lambda row: (row.fields or {}).get(name))


def _variable(name: str, column: str | None = None) -> Column:
    if column is None:
        return Column(
            f"var.{name}", name, "input", Member(F("variables"), name), lambda row: row.variables.get(name)
        )

    def read(row: Row) -> object:
        values = row.variables.get(name)
        return values.get(column) if isinstance(values, dict) else None

    return Column(f"var.{name}.{column}", column, "input", Member(F("variables"), name, column), read)


def columns_of(rows: Sequence[Row]) -> tuple[list[Column], int]:
    """Returns the columns that these rows fill, and how many more there would be."""
    fields = Counter(name for row in rows for name in row.names or ())
    common = dict(fields.most_common(MOST))
    variables = [
        _variable(name, column)
        for name, value in (rows[0].variables if rows else {}).items()
        for column in (value if isinstance(value, dict) else [None])
        if column != "_key"
    ]
    text = [OUTPUT] if not fields or any(row.start and not row.names for row in rows) else []
    outputs = [*(_field(name) for name in fields if name in common), *text]
    agent = [AGENT] if rows and rows[0].mixed else []
    columns = [ORDER, FLAGS, *outputs, *variables[:MOST], STATUS, *agent, ATTEMPTS, PRICE]
    return columns, len(fields) - len(common) + len(variables[MOST:])
