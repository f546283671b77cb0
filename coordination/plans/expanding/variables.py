"""Loads the values of a step's variables, and chooses the orders of its pilot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

from coordination.errors import BadInput
from coordination.plans.errors import Mistake, at
from coordination.plans.paths import Listing, checked, pattern_of, tidy, with_contents
from coordination.plans.spec import EachSpec
from coordination.plans.tables import read_table
from coordination.plans.waves import PlannedStep
from coordination.rules import links
from coordination.rules.files import Read, Tree
from coordination.rules.text import quote, some


@dataclass(frozen=True)
class Variable:
    name: str
    values: Sequence[Any]
    numbered: bool = False  # its values are rows whose key is only their number
    warnings: list[str] = field(default_factory=list)


def key_of(value: Any) -> str:
    """Returns a value's part of an order's id."""
    return str(value["_key"] if isinstance(value, dict) else value)


def load_variables(
    step: PlannedStep, snapshot: Listing, read: Read, outputs: Mapping[str, Tree], plain: bool
) -> list[Variable]:
    """Returns a step's variables with their values.

    Those with `from` are loaded only if `outputs` has their step.
    """
    variables = []
    for name, each in step.spec.each.items():
        with at("steps", step.position, "each", name):
            if not isinstance(each, EachSpec):
                variables.append(Variable(name, each))
            elif each.range:
                variables.append(Variable(name, range(1, each.range + 1)))
            else:
                listing = Listing(outputs.get(each.from_, {})) if each.from_ else snapshot
                if each.files:
                    variables.append(_without_links(step, name, _files(each.files, each, listing), listing))
                elif each.rows and (not each.from_ or each.from_ in outputs):
                    variables.append(_rows(name, each.rows, each, listing, read, plain))
    return variables


def spread(sizes: list[int], wanted: int) -> set[int]:
    """Returns a pilot's positions among all combinations, with as many values of each variable as fit."""
    total = prod(sizes)
    if wanted >= total:
        return set()
    chosen: set[int] = set()
    for pick in range(wanted):
        position = 0
        for size in sizes:  # evenly spaced along a long variable, in turn through a short one
            position = position * size + (pick * size // wanted if size >= wanted else pick % size)
        while position in chosen:
            position = (position + 1) % total
        chosen.add(position)
    return chosen


def _files(glob: str, each: EachSpec, listing: Listing) -> list[str]:
    with at("exclude"):
        excluded = with_contents(listing.real(pattern_of(path)) for path in each.exclude)
    with at("files"):
        pattern = pattern_of(glob)
    found = listing.files(listing.inside(pattern) or listing.real(pattern))
    kept = [path for path in found if not excluded.covers(path)]
    if not kept and not each.from_:
        why = " All that it matches is excluded." if found else listing.hint(pattern)
        raise Mistake(f"{quote(glob)} matches no file in the source.{why}", "files")
    return kept


def _without_links(step: PlannedStep, name: str, paths: list[str], listing: Listing) -> Variable:
    """Leaves out the links if the step edits each file in place, since those edits would leave its cell."""
    in_place = any("".join(path.split()) == f"{{{{{name}}}}}" for path in step.spec.writes)
    if not in_place or not (skipped := [path for path in paths if listing.tree[path].link]):
        return Variable(name, paths)
    warning = f"{step.id} edits files in place, so these links get no order: {some(map(quote, skipped))}."
    return Variable(name, [path for path in paths if not listing.tree[path].link], warnings=[warning])


def _rows(name: str, source: str, each: EachSpec, listing: Listing, read: Read, plain: bool) -> Variable:
    with at("rows"):
        path = checked(tidy(source))
    if not (file := links.follow(path, listing.tree.get)):
        if each.from_:
            raise Mistake(f"The step {each.from_!r} did not write {quote(path)}.", "rows")
        raise Mistake(f"There is no file {quote(path)} in the source.{listing.hint(path)}", "rows")
    try:
        table = read_table(path, read(file.digest), each, allow_empty=bool(each.from_), plain=plain)
    except BadInput as error:
        raise Mistake(str(error), "rows") from None
    return Variable(
        name, [row.values | {"_key": row.key} for row in table.rows], not each.key, table.warnings
    )
