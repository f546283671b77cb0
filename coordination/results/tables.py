"""Exports a step as a table: its source table with the results beside each row, or a row for each order.

The header depends on every output, so the rows wait in a temporary file, and memory does not grow with them.
"""

import hashlib
import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeVar

from django.db.models import Min, Window
from django.db.models.fields.json import KeyTextTransform, KeyTransform

from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Job, Step
from coordination.models.orders import OrderQuerySet
from coordination.plans.expanding.variables import key_of
from coordination.plans.spec.values import fold
from coordination.results import exports, sheets
from coordination.results.sheets import NULL, Number, Row, Sheet
from coordination.results.source_tables import SourceTable, tables_of
from coordination.results.table_rows import Result, as_value, read_results, spellings
from coordination.rules.files import Change
from coordination.rules.text import some

T = TypeVar("T")


def export_table(
    job: Job, file: Path, step_name: str | None, actor: str, *, unapproved: bool = False
) -> Counter[str]:
    """Writes a step's table to a file, and returns how many results have each status.

    The step may be left out if the job has only one, or only one that reads a table.
    """
    if (ending := file.suffix.lower()) not in sheets.ENDINGS:
        raise BadInput(f"The name of the table must end in one of {', '.join(sheets.ENDINGS)}.")
    source = SourceTable.of(step := _find(job, step_name))
    if source and os.path.realpath(file) == os.path.realpath(Path(store.source(job).folder, source.path)):
        raise Refused(f"{file} is the table that the job reads. Export to another name.")
    with TemporaryFile() as data:
        counts = write_table(step, ending, data, unapproved=unapproved)
        data.seek(0)
        wanted = {file.name: Change(file.name, None, hashlib.file_digest(data, "sha256").hexdigest())}
        data.seek(0)
        exported = exports.deliver(job, f"table:{exports.made(file.parent)}", wanted, lambda _: data, actor)
    if why := exported.left.get(file.name):
        raise Refused(f"{file} was left untouched: {why}. Export to another name.")
    return counts


def write_table(step: Step, ending: str, file: IO[bytes], *, unapproved: bool = False) -> Counter[str]:
    """Writes a step's whole table, and returns how many results have each status."""
    if source := SourceTable.of(step):
        return _write_beside_rows(source, ending, file, unapproved)
    results = read_results(step.orders.planned().order_by("position"), unapproved=unapproved)
    return write_orders(step, results, ending, file)


def _find(job: Job, name: str | None) -> Step:
    steps = [spec.id for spec in store.plan(job).steps]
    if name is None and len(usual := list(tables_of(job)) or steps) == 1:
        (name,) = usual
    if name not in steps:
        raise BadInput(f"Name a step of {job}: {some(steps, 20)}.", cli_hint="Use --step.")
    return job.steps.get(name=name)


def write_orders(step: Step, results: Iterable[Result], ending: str, file: IO[bytes]) -> Counter[str]:
    """Writes a row for each of these results, and returns how many have each status."""
    counts: Counter[str] = Counter()
    given: dict[tuple[str, str], None] = {}
    keys: dict[str | None, None] = {}  # None stands for an output's text

    def survey(result: Result) -> Result:
        counts[result.status] += 1
        given.update(dict.fromkeys(_variables(result)))
        keys.update(dict.fromkeys(_outputs(result)))
        return result

    def row(result: Result) -> Row:
        variables, outputs = _variables(result), _outputs(result)
        cost = NULL if result.cost is None else Number(f"{result.cost:.6f}".rstrip("0").rstrip("."))
        values = [*(variables.get(name, NULL) for name in given), *(outputs.get(key, NULL) for key in keys)]
        ours = [result.flags, Number(result.attempts), cost, result.status]
        return Row([result.key, *values, *ours], result.failed)

    with _spooled(map(survey, results)) as surveyed:
        names = Names()
        # Ours are named first, so that `status` says what is approved whatever the other columns are called.
        order, *ours = (names.take(name) for name in ("order", "flags", "attempts", "cost", "status"))
        theirs = [names.take(column, variable) for variable, column in given]
        theirs += [names.take("output" if key is None else key, step.name) for key in keys]
        sheets.write(Sheet([order, *theirs, *ours], map(row, surveyed)), ending, file)
    return counts


def _variables(result: Result) -> dict[tuple[str, str], str]:
    """Returns an order's variables by variable and column. A table's row has a column for each of its own."""
    return {
        (variable, column): as_value(each)
        for variable, value in result.variables.items()
        for column, each in (value if isinstance(value, dict) else {variable: value}).items()
        if column != "_key"
    }


def _outputs(result: Result) -> dict[str | None, str]:
    text: dict[str | None, str] = {} if result.text is None else {None: result.text}
    return text | dict(result.fields.items())


def _write_beside_rows(source: SourceTable, ending: str, file: IO[bytes], unapproved: bool) -> Counter[str]:
    """Writes the source table, with result columns for each value of the step's other variables."""
    table, variable = source.read(), source.variable
    read = {row.key: row.values for row in table.rows}
    counts: Counter[str] = Counter()
    keys: defaultdict[str, dict[str, None]] = defaultdict(dict)  # by the values of the other variables

    def survey(results: Iterable[Result]) -> tuple[Mapping[str, str], dict[str, Result]]:
        by_others = {}
        for result in results:
            others = ", ".join(key_of(v) for name, v in sorted(result.variables.items()) if name != variable)
            by_others[others] = result
            counts[result.status] += 1
            keys[others].update(dict.fromkeys(_columns(result)))
        return read.get(key_of(held := result.variables[variable]), held), by_others

    def row(values: Mapping[str, str], by_others: Mapping[str, Result]) -> Row:
        cells = [values[name] for name in table.columns]
        for others, names in keys.items():
            result = by_others.get(others)
            found = _columns(result) if result else {}
            cells += [*(found.get(name, NULL) for name in names), result.status if result else NULL]
        return Row(cells, any(result.failed for result in by_others.values()))

    results = read_results(_by_row(source), unapproved=unapproved)
    groups = groupby(results, lambda result: key_of(result.variables[variable]))
    with _spooled(survey(group) for _, group in groups) as surveyed:
        if not counts:  # another variable has no value, so there is no order
            keys[""], surveyed = {}, ((values, {}) for values in read.values())
        header, names = list(table.header), Names(table.columns)
        for others, found in keys.items():
            suffix = f" ({others})" if others else ""
            status = names.take(
                f"status{suffix}", "wavecard"
            )  # first, so an agent's key cannot take the name
            header += [*(names.take(key + suffix, source.step.name) for key in found), status]
        delimiter = ";" if table.delimiter == ";" else ","
        sheets.write(Sheet(header, (row(*each) for each in surveyed), delimiter), ending, file)
    return counts


def _by_row(source: SourceTable) -> OrderQuerySet:
    """Returns the step's orders in the order of the table, with those of one row together."""
    key = KeyTextTransform("_key", KeyTransform(source.variable, "variables"))
    return source.step.orders.planned().order_by(Window(Min("position"), partition_by=key), "position")


def _columns(result: Result) -> Mapping[str, str]:
    """Returns an output's columns: the keys of its JSON objects or, if it has none, its whole text."""
    return result.fields or ({} if result.text is None else {"output": result.text})


class Names:
    """Hands out names for columns, none of them blank or like another."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self.taken = {"", *map(fold, taken)}

    def take(self, name: str, *hints: str) -> str:
        found = next(each for each in spellings(name, *hints) if fold(each) not in self.taken)
        self.taken.add(fold(found))
        return found


@contextmanager
def _spooled(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """Runs through the items, and gives them again from a temporary file."""
    with TemporaryFile() as spool:
        count = 0
        for item in items:
            pickle.dump(item, spool)
            count += 1
        spool.seek(0)
        yield (pickle.load(spool) for _ in range(count))
