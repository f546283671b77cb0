"""Finds the checks that stop damage. Each is seen to fail the damaged copies, and to pass real outputs."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from coordination.plans.errors import Location
from coordination.plans.expanding.checks import CheckForm
from coordination.plans.expanding.expressions import Sandbox
from coordination.plans.expanding.forms import PathForm
from coordination.plans.expanding.templates import Template
from coordination.plans.paths import Listing, tidy
from coordination.plans.spec import CheckSpec, StepSpec
from coordination.review.check_tests import Offer
from coordination.rules.damage import Damage
from coordination.rules.text import storable
from coordination.rules.word_counts import count_words
from coordination.screening.parts import PARTS
from workers.check_tests.examples import Example, longest_cell

Check = dict[str, Any]

MARGINS = (0.7, 0.8, 0.9)  # a lower bound is this share of the least that was seen: the loosest that will do
CUT = (Damage.EMPTY, Damage.HALF)
MOST_CHOICES = 5  # of inputs, and of values to look for
LONGEST_COLUMN = 300  # characters


def offers_for(step: StepSpec, real: Sequence[Example], through: Sequence[Example]) -> list[Offer]:
    """Returns few checks that stop the most kinds of damage among the copies in `through`.

    For JSON a schema comes first, as it also stops faults of form that no copy has.
    """
    offers, search = [], _Search(step, real)
    while through:
        best = search.best(search.schemas(), through) or search.best(search.candidates(through), through)
        if best is None:
            break
        offers.append(best)
        through = [copy for copy in through if copy.damage not in best.stops]
    return offers


class _Search:
    def __init__(self, step: StepSpec, real: Sequence[Example]) -> None:
        self.step, self.real, self.sandbox = step, real, Sandbox()

    def best(self, checks: Iterable[Check], through: Sequence[Example]) -> Offer | None:
        """Returns the first of the checks that stop the most kinds of damage, if any stops one."""
        found = (Offer(check, self.kinds_stopped(check, through)) for check in checks)
        return max((offer for offer in found if offer.stops), key=lambda o: len(o.stops), default=None)

    def schemas(self) -> Iterator[Check]:
        """Yields a schema that the real outputs pass, if they are JSON, with the keys that all have."""
        try:
            first, *others = documents = [json.loads(each.main[1]) for each in self.real]
        except (ValueError, RecursionError):
            return
        schema: Check = {"type": "array"}
        if all(isinstance(document, dict) for document in documents):
            keys = [key for key in first if others and all(key in other for other in others)]
            keys = [key for key in keys if storable(key) == key]
            schema = {"type": "object", "required": keys} if keys else {"type": "object"}
        yield from filter(self._is_passed, [{"schema": schema}])

    def candidates(self, through: Sequence[Example]) -> Iterator[Check]:
        """Yields checks that the real outputs pass, the best kind first."""
        yield from filter(None, (self._comparison(choice, through) for choice in self._inputs()))
        others = [*self._words(through), *self._own_values()]
        yield from (check for check in others if self.stopped(check, through) and self._is_passed(check))

    def stopped(self, check: Check, examples: Sequence[Example]) -> list[Example]:
        form = self._form(check)
        return [each for each in examples if not each.passes(self._filled(form, each))]

    def kinds_stopped(self, check: Check, through: Sequence[Example]) -> list[str]:
        """Returns the kinds of damage of which the check stops every copy."""
        stopped = set(map(id, self.stopped(check, through)))
        left = {copy.damage for copy in through if id(copy) not in stopped}
        return [damage for damage in Damage if damage in {copy.damage for copy in through} - left]

    def _is_passed(self, check: Check) -> bool:
        form = self._form(check)
        return all(each.passes(self._filled(form, each)) for each in self.real)

    def _comparison(self, choice: Check, through: Sequence[Example]) -> Check:
        """Returns one check with this input, merged from all the parts that help."""
        check: Check = {}
        for lapse, damage in (("refusal", Damage.REFUSAL), ("copy", Damage.UNCHANGED)):
            part = {"avoids": [lapse]} | choice
            if damage in self.kinds_stopped(part, through) and self._is_passed(part):
                check["avoids"] = [*check.get("avoids", ()), lapse]
        cut = [copy for copy in through if copy.damage in CUT]
        ratios = [{"length_ratio": {"min": least}} | choice for least in self._ratios(choice) if cut]
        if ratio := self._loosest(ratios, cut):
            check["length_ratio"] = ratio["length_ratio"]
        left = [c for c in through if not check or c.damage not in self.kinds_stopped(check | choice, [c])]
        kept = [p for p in PARTS if self.stopped(c := {"keeps": [p]} | choice, left) and self._is_passed(c)]
        if kept and self.kinds_stopped({"keeps": kept} | choice, left):
            check["keeps"] = kept
        return check and check | choice

    def _loosest(self, checks: Sequence[Check], cut: Sequence[Example]) -> Check | None:
        """Returns the first of these ever stricter checks that stops as much as any does."""
        best = max(checks, key=lambda check: len(self.kinds_stopped(check, cut)), default=None)
        return best if best and self.kinds_stopped(best, cut) and self._is_passed(best) else None

    def _inputs(self) -> list[Check]:
        """Returns what to compare with: one of several files, or a row's text, before the whole input."""
        own = [{"input": path} for path in self.step.reads if "{{" in path and len(self.step.reads) > 1]
        cell = None if self.real[0].case().inputs else longest_cell(self.real[0].order)
        column = [{"input_text": _expression(*cell[:2])}] if cell and _is_nameable(cell[1]) else []
        return [*own[:MOST_CHOICES], *column, {}]

    def _ratios(self, choice: Check) -> list[float]:
        form = self._form({"avoids": ["copy"]} | choice)
        cases = (each.case(spec) for each in self.real for spec in self._filled(form, each))
        least = min((len(case.output) / len(case.source) for case in cases if case.source), default=0)
        return [float(f"{least * margin:.2g}") for margin in MARGINS if least]

    def _words(self, through: Sequence[Example]) -> list[Check]:
        least = min(count_words(each.main[1]) for each in self.real)
        checks = [{"words": {"min": max(math.floor(least * margin), 1)}} for margin in MARGINS]
        found = self._loosest(checks, [copy for copy in through if copy.damage in CUT])
        return [found] if found else []

    def _own_values(self) -> list[Check]:
        """Returns checks that an output names a value of its own order, which another order's would not."""
        first = self.real[0]
        values = {
            _expression(name, column): cell
            for name, value in first.order.variables.items()
            for column, cell in (value.items() if isinstance(value, dict) else [(None, value)])
            if _is_nameable(column)
        }
        named = [form for form, cell in values.items() if len(str(cell)) > 2 and str(cell) in first.main[1]]
        return [{"contains": [form]} for form in sorted(named)[:MOST_CHOICES]]

    def _form(self, check: Check) -> CheckForm:
        def template(text: str, location: Location) -> Template:
            return Template(text, self.step.each, self.sandbox, location)

        def path(text: str, location: Location) -> PathForm:
            return PathForm(template(tidy(text), location), Listing({}))

        return CheckForm(CheckSpec.model_validate(check), (), template, path)

    def _filled(self, form: CheckForm, example: Example) -> list[CheckSpec]:
        filled = form.fill(example.order.variables)
        return [CheckSpec.model_validate(filled)] if filled else []


def _is_nameable(column: str | None) -> bool:
    """Returns whether a column's name leaves room in an expression, whose length is limited."""
    return len(_expression("", column)) <= LONGEST_COLUMN


def _expression(name: str, column: str | None) -> str:
    if column is None:
        return f"{{{{ {name} }}}}"
    part = f".{column}" if column.isidentifier() else f"[{json.dumps(column, ensure_ascii=False)}]"
    return f"{{{{ {name}{part} }}}}"
