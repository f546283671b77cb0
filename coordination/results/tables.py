"""Exports a step's table with the results beside each row."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Job, Step
from coordination.plans.expanding.variables import key_of
from coordination.plans.paths import tidy
from coordination.plans.spec import EachSpec
from coordination.plans.spec.values import fold
from coordination.plans.tables import Table, read_table
from coordination.results import exports, sheets
from coordination.results.outputs import finished_orders
from coordination.results.sheets import Number, Sheet
from coordination.rules.files import Change, Output, digest
from coordination.rules.status import DROPPED, Status
from coordination.rules.text import some, storable

FAILED = (Status.STUCK, *DROPPED)


@dataclass(frozen=True)
class Result:
    status: str
    cells: Mapping[str, str]


def export_table(
    job: Job, file: Path, step_name: str | None, actor: str, *, unapproved: bool = False
) -> Counter[str]:
    """Writes the table to a file, and returns how many results have each status.

    The step may be left out if only one reads a table.
    """
    if (ending := file.suffix.lower()) not in sheets.ENDINGS:
        raise BadInput(f"The name of the table must end in one of {', '.join(sheets.ENDINGS)}.")
    step, variable, each = _find(job, step_name)
    path = tidy(each.rows or "")
    if os.path.realpath(file) == os.path.realpath(Path(store.source(job).folder, path)):
        raise Refused(f"{file} is the table that the job reads. Export to another name.")
    table = _read(step, path, each)
    results = _results(step, variable, unapproved)
    data = sheets.encode(_sheet(table, results, step.name), ending)

    wanted = {file.name: Change(file.name, None, digest(data))}
    place = f"table:{exports.made(file.parent)}"
    if why := exports.deliver(job, place, wanted, lambda _: data, actor).left.get(file.name):
        raise Refused(f"{file} was left untouched: {why}. Export to another name.")
    return Counter(result.status for by_row in results.values() for result in by_row.values())


def tables_of(job: Job) -> dict[str, tuple[str, EachSpec]]:
    """Returns, for each step that reads a table, the first variable that does."""
    tables: dict[str, tuple[str, EachSpec]] = {}
    for spec in store.plan(job).steps:
        for variable, each in spec.each.items():
            if isinstance(each, EachSpec) and each.rows:
                tables.setdefault(spec.id, (variable, each))
    return tables


def _find(job: Job, name: str | None) -> tuple[Step, str, EachSpec]:
    if not (tables := tables_of(job)):
        raise BadInput(f"No step of {job} reads the rows of a table.")
    if name is None and len(tables) == 1:
        (name,) = tables
    if name is None or name not in tables:
        raise BadInput(f"Name a step that reads a table: {some(tables, 20)}.", flags="Use --step.")
    return job.steps.get(name=name), *tables[name]


def _read(step: Step, path: str, each: EachSpec) -> Table:
    if each.from_ and (not step.issued_from or step.problem):
        raise Refused(f"{step} has no table yet: it comes from the approved output of {each.from_}.")
    tree = store.tree(step.job, step.issued_from if each.from_ else ())
    return read_table(path, store.read(tree[path].digest), each, allow_empty=True)


def _results(step: Step, variable: str, unapproved: bool) -> dict[str, dict[str, Result]]:
    """Returns a step's results by the values of its other variables, if any, and then by the row's key."""
    finished = finished_orders(step.job, unapproved=unapproved).filter(step=step)
    shown = dict(finished.values_list("pk", "latest__output"))
    outputs = store.outputs(shown.values())
    files = dict(store.fetch(c.after for output in outputs.values() for c in output.changes if c.after))
    results: dict[str, dict[str, Result]] = defaultdict(dict)
    orders = step.job.orders.planned().filter(step=step).order_by("position")
    for pk, variables, status, approved in orders.values_list("pk", "variables", "status", "approved"):
        others = ", ".join(key_of(value) for name, value in sorted(variables.items()) if name != variable)
        results[others][key_of(variables[variable])] = Result(
            "unapproved" if status == Status.DONE and not approved else status,
            _cells(outputs[shown[pk]], files) if pk in shown else {},
        )
    return results or {"": {}}


def _cells(output: Output, files: Mapping[str, bytes]) -> dict[str, str]:
    """Returns an output's columns: the keys of its JSON objects or, if it has none, its whole text."""
    cells: dict[str, str] = {}
    texts = []
    for change in (change for change in output.changes if change.after):
        try:
            text = files[change.after or ""].decode("utf-8-sig")
        except UnicodeDecodeError:
            text = f"[{change.path} is not UTF-8 text]"
        if (fields := _fields(text)) is None:
            texts.append(storable(text).strip())
        for key, value in (fields or {}).items():
            cells[next(name for name in _spellings(key) if name not in cells)] = value
    return cells or ({"output": "\n".join(texts)} if texts else {})


def _fields(text: str) -> dict[str, str] | None:
    """Returns the values of a JSON object as texts, or None if the text is not one."""
    try:
        values, typed = json.loads(text), json.loads(text, parse_int=Number, parse_float=Number)
    except (ValueError, RecursionError):
        return None
    if not isinstance(values, dict):
        return None
    return {
        storable(key): typed[key] if isinstance(typed[key], Number) else _text(value)
        for key, value in values.items()
    }


def _text(value: object) -> str:
    if value is None:
        return ""
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _sheet(table: Table, results: Mapping[str, Mapping[str, Result]], step: str) -> Sheet:
    header = list(table.header)
    rows = [[row.values[name] for name in table.columns] for row in table.rows]
    taken, failed = {fold(name) for name in table.columns}, set()

    def free(name: str, others: str, hint: str) -> str:
        name = f"{name} ({others})" if others else name
        found = next(each for each in _spellings(name, hint) if fold(each) and fold(each) not in taken)
        taken.add(fold(found))
        return found

    for others, by_row in results.items():
        keys = dict.fromkeys(key for result in by_row.values() for key in result.cells)
        status = free("status", others, "wavecard")  # first, so that an agent's key cannot take the name
        header += [*(free(key, others, step) for key in keys), status]
        for index, (row, cells) in enumerate(zip(table.rows, rows, strict=True), 1):
            result = by_row.get(row.key, Result("", {}))
            cells += [*(result.cells.get(key, "") for key in keys), result.status]
            if result.status in FAILED:
                failed.add(index)
    return Sheet([header, *rows], failed, ";" if table.delimiter == ";" else ",")


def _spellings(name: str, *hints: str) -> Iterable[str]:
    """Yields a column's name and then endless alternatives, for when it is taken."""
    return chain([name], (f"{name} ({hint})" for hint in chain(hints, count(2))))
