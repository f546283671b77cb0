"""Builds a step's orders from its variables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from coordination.plans.errors import Mistake, at
from coordination.plans.expanding.expressions import Sandbox
from coordination.plans.expanding.forms import StepForm
from coordination.plans.expanding.inputs import Inputs
from coordination.plans.expanding.planned_orders import Digester, PlannedOrder, StepRules, role
from coordination.plans.expanding.templates import Variables
from coordination.plans.expanding.variables import Variable, key_of, load_variables, spread
from coordination.plans.paths import Listing
from coordination.plans.reading import PlanFile
from coordination.plans.waves import PlannedStep, plan_steps
from coordination.rules import limits
from coordination.rules.cells import Index
from coordination.rules.files import Read, Tree, canonical, digest
from coordination.rules.inputs import has_row
from coordination.rules.reach import step_of
from coordination.rules.text import quote, suggest

ID_BYTES = 2048  # fits a PostgreSQL index
TEXT_BYTES = 512 * limits.MB  # of all orders together
NO_INPUT = (
    "This check compares the output with its input, and the order has none: no file of its own in `reads`, "
    "no earlier version of what it writes, and no row. Give the check an `input` (a path) or an `input_text`."
)


@dataclass(frozen=True)
class Shared:
    """What all orders of a step have in common, worked out once."""

    agent: str
    needs: str
    rules: StepRules
    numbered: list[str]  # the variables whose key is only a row's number


class Expander:
    """One expansion: its limits, and the orders so far."""

    def __init__(self, file: PlanFile, tree: Tree, read: Read, known: Mapping[str, str]) -> None:
        self.plan = plan = file.plan
        self.plain, self.read, self.snapshot = file.plain, read, Listing(tree)
        self.steps = plan_steps(plan)
        sandbox = Sandbox()
        self.forms = {step.id: StepForm(plan, step, sandbox, self.snapshot) for step in self.steps}
        self.orders: dict[str, PlannedOrder] = {}
        self.digests = dict(known)
        self.inputs = Inputs(self.snapshot, self.forms, self.orders)
        self.count, self.digester = len(known), Digester()
        self._variables: dict[int, list[Variable]] = {}

    def load(self, step: PlannedStep, outputs: Mapping[str, Tree]) -> list[Variable]:
        """Returns a step's variables, and refuses them if the job would have too many orders."""
        if step.position not in self._variables:  # a step's alternatives share its own
            self._variables[step.position] = load_variables(
                step, self.snapshot, self.read, outputs, self.plain
            )
        variables = self._variables[step.position]
        count = prod(len(variable.values) for variable in variables)
        self.count += min(count, step.spec.pilot or 0) if step.alternative else count
        if self.count > limits.ORDERS:
            total = f"{self.count:,}" if self.count < 10**18 else "far more"
            cause = f"A job has at most {limits.ORDERS:,} orders, and with this step it would have {total}."
            raise Mistake(cause, "steps", step.position, "each")
        return variables

    def build_orders(self, step: PlannedStep, variables: list[Variable]) -> list[PlannedOrder]:
        """Returns one order for each combination of the variables, and keeps them for later steps."""
        form, spec = self.forms[step.id], step.spec
        numbered = [variable.name for variable in variables if variable.numbered]
        whole_steps = digest(canonical(sorted(step.needs)))
        rules = StepRules(self.plan, spec, self.snapshot)
        shared = Shared(digest(canonical(role(form.agent))), whole_steps, rules, numbered)
        names = [variable.name for variable in variables]
        sizes = [len(variable.values) for variable in variables]
        pilot = spread(sizes, spec.pilot or 0)
        if not pilot and (spec.compare or step.alternative):  # a small step is compared as a whole
            pilot = set(range(prod(sizes)))
        orders = []
        for position, values in enumerate(product(*(variable.values for variable in variables))):
            if step.alternative and position not in pilot:
                continue
            name = self._name(step, values)
            try:
                order = self._order(
                    form, shared, name, dict(zip(names, values, strict=True)), position in pilot
                )
            except Mistake as mistake:
                where = f" (In the order {quote(name)}.)" if values else ""
                raise Mistake(f"{mistake}{where}", *mistake.location) from None
            self.orders[name], self.digests[name] = order, order.digest
            orders.append(order)
        if step.alternative:
            _require_own_cells(form, orders)
        self.inputs.by_step[step.id] = orders
        return orders

    def _name(self, step: PlannedStep, values: tuple[object, ...]) -> str:
        name = "/".join([step.id, *map(key_of, values)])
        if name in self.digests:
            cause = f"Two orders would have the id {quote(name)}. Each needs its own values."
        elif len(name.encode()) > ID_BYTES:
            cause = (
                f"The id {quote(name)} is over {ID_BYTES:,} bytes. Keep long texts in rows, with a short key."
            )
        else:
            return name
        raise Mistake(cause, "steps", step.position, "each")

    def _order(
        self, form: StepForm, shared: Shared, name: str, variables: dict[str, Any], pilot: bool
    ) -> PlannedOrder:
        task = form.task.render(variables)
        needs = self._needs(form, variables)
        reads = self._reads(form, variables, needs)
        writes = form.cell(variables)
        checks = [filled for check in form.checks if (filled := check.fill(variables))]
        self._require_inputs(form, variables, needs, reads, writes)
        values = variables | {key: variables[key] | {"_key": ""} for key in shared.numbered}
        # While its alternatives are tried, a pilot order only holds the place of the one that is picked.
        placeholder = pilot and bool(form.step.spec.compare)
        digests = self.digester.digest_parts(
            task=task,
            agent="" if placeholder else shared.agent,
            needs="".join([shared.needs, *sorted(map(self.digests.__getitem__, needs))]),
            cell="\0".join(writes),
            checks=shared.rules.part(checks),
            inputs=[values, reads, self._contents(reads + writes)],
        )
        if self.digester.size > TEXT_BYTES:
            cause = f"The orders would hold over {TEXT_BYTES // limits.MB} MB of text."
            raise Mistake(f"{cause} Put long texts in files.", *form.location)
        head = (name, form.step.id, form.step.wave, task)
        return PlannedOrder(
            *head,
            variables,
            needs,
            reads,
            writes,
            checks,
            shared.rules.guarded,
            pilot and not placeholder,
            *digests,
            shared.rules,
        )

    def _needs(self, form: StepForm, variables: Variables) -> list[str]:
        needs = {template.render(variables, rows=False): template for template in form.needs}
        for need, template in needs.items():
            if need not in self.digests:
                start = step_of(need)
                hint = suggest(need, (name for name in self.digests if step_of(name) == start))
                raise Mistake(f"There is no order {quote(need)}.{hint}", *template.location)
        return list(needs)

    def _reads(self, form: StepForm, variables: Variables, needs: list[str]) -> list[str]:
        reads = []
        for path in form.reads:
            pattern = path(variables)
            try:
                reads.append(self.inputs.resolve(pattern, form.step.id, needs))
            except ValueError as error:
                raise Mistake(str(error), *path.template.location) from None
        return list(dict.fromkeys(reads))

    def _require_inputs(
        self, form: StepForm, variables: Variables, needs: list[str], reads: list[str], writes: list[str]
    ) -> None:
        """Refuses a check that would have no input to compare the output with."""
        for check in form.checks:
            if check.input:
                with at(*check.location, "input"):
                    self.inputs.resolve(check.input(variables), form.step.id, needs)
            elif check.needs_own_input and not (
                has_row(variables) or self.inputs.has_own(reads, writes, form.step.id, needs)
            ):
                raise Mistake(NO_INPUT, *check.location)

    def _contents(self, patterns: Iterable[str]) -> dict[str, str]:
        return {pattern: found for pattern in patterns if (found := self.snapshot.contents(pattern))}


def _require_own_cells(form: StepForm, orders: Iterable[PlannedOrder]) -> None:
    """Refuses to compare orders that write the same file, since each would build on the one before."""
    writers: Index[str] = Index()
    for order in orders:
        for pattern in order.writes:
            if any(writers.overlapping(pattern)):
                cause = f"Each order needs its own files to be compared, and two write {quote(pattern)}."
                raise Mistake(cause, *form.location, "compare")
        for pattern in order.writes:
            writers.put(pattern, order.id)
