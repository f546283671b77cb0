"""Reads a plan, and refuses what only the workers' side can know to be wrong."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from coordination.errors import BadInput
from coordination.plans.reading import PlanFile, read_plan
from coordination.plans.spec import Plan
from coordination.plans.spec.values import check_name
from coordination.rules.text import suggest
from workers import agents
from workers.agents import presets
from workers.tools.registry import known_tools
from workers.workbench import venvs

if TYPE_CHECKING:
    from coordination.actions.prepare_plan import Submission


def prepare(path: Path, name: str | None = None) -> "Submission":
    """Reads and validates a plan file, and returns it ready to submit."""
    from coordination.actions import prepare_plan  # `vet` also runs in the sandbox, where Django cannot start
    from workers.recheck import check_outputs
    from workers.validate_inputs import check_inputs

    file = read_plan(path)
    vet(file)
    try:
        name = check_name(name) if name is not None else file.name
    except ValueError as error:
        raise BadInput(str(error)) from error
    warnings = _venv_warnings(file)
    prepared = prepare_plan.prepare(file, name, check_outputs)
    warnings += check_inputs(file, prepared.expansion.orders, prepared.source.tree, prepared.read)
    prepared.warnings.extend([*warnings, *_budget_warnings(file.plan, name), *_payer_warnings(file.plan)])
    return prepared


def _payer_warnings(plan: Plan) -> list[str]:
    """Warns where a key would pay for a CLI that the user is signed in to."""
    said = (
        presets.who_pays(spec, {**os.environ, **plan.env}) for spec in plan.agents.values() if spec.preset
    )
    return list(dict.fromkeys(filter(None, said)))


def _budget_warnings(plan: Plan, name: str) -> list[str]:
    """Warns if a budget that was set on the job would outlast the prices that it rests on."""
    from coordination.actions.job_limits import limits_after
    from coordination.models import Job

    limited = limits_after(Job.objects.filter(name=name).first(), plan).budget is not None
    return [why] if limited and (why := why_no_budget(plan)) else []


def _venv_warnings(file: PlanFile) -> list[str]:
    """Refuses a venv that cannot be used, and warns if the plan should name one.

    Without `venv`, the shell's own environment would have checks import the user's files.
    """
    if not (named := file.plan.venv or os.environ.get("VIRTUAL_ENV")):
        return []
    try:
        editable = venvs.has_editable(venvs.locate(file.folder, named), file.source)
    except venvs.BadVenv as problem:
        if file.plan.venv:
            raise file.error(("venv",), str(problem)) from None
        return []
    if editable and not file.plan.venv:
        return [f"Checks would import the original code, not an attempt's. Add to the plan: venv: {named}"]
    return []


def vet(file: PlanFile) -> None:
    """Refuses a plan that names an unknown tool, or has a budget that cannot be enforced."""
    for name, spec in file.plan.agents.items():
        for index, tool in enumerate(spec.tools or ()):
            if tool not in known_tools():
                hint = suggest(tool, known_tools()) or f" There are: {', '.join(known_tools())}."
                raise file.error(("agents", name, "tools", index), f"There is no tool {tool!r}.{hint}")
    if file.plan.budget is not None and (why := why_no_budget(file.plan)):
        raise file.error(("budget",), why)


def why_no_budget(plan: Plan) -> str:
    """Returns why a budget cannot be enforced for this plan, or ""."""
    for name, spec in plan.agents.items():
        if spec.max_cost is None and not agents.priced(spec):
            return (
                f"A budget cannot hold while the price of {name} is unknown. Give it `prices` or `max_cost`."
            )
    return ""
