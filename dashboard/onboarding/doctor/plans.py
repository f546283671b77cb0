"""Examines whether this machine has what a plan needs."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from coordination.errors import Refused
from coordination.plans.reading import PlanFile
from coordination.plans.spec import AgentSpec
from coordination.plans.spec.sandbox import unenforced
from coordination.rules import ecosystems
from coordination.rules.text import some
from dashboard.onboarding.doctor.agents import examine_agent
from dashboard.onboarding.doctor.findings import Finding, State
from workers import agents, validate_plan
from workers.attempts import confinement, environment

SETUP_UNTRIED = "not run here. `wavecard run PLAN --dry-run --checks` runs it, and then the checks"


def examine_plan(file: PlanFile) -> Iterator[Finding]:
    plan = file.plan
    env = environment.inherited(Path(sys.executable).parent) | plan.env
    if plan.venv:
        env["PATH"] = f"{file.folder / os.path.expanduser(plan.venv) / 'bin'}{os.pathsep}{env['PATH']}"
    try:
        validate_plan.vet(file)
    except Refused as refusal:
        yield Finding("plan", file.path.name, State.BROKEN, str(refusal))
    yield Finding("plan", "its sandbox", *_plans_sandbox(file))
    for name, spec in plan.agents.items():
        absent = State.WARNING if plan.setup and spec.command else State.BROKEN  # it may install it
        yield Finding(
            "plan", f"agent {name}", *examine_agent(spec, env | environment.for_agent(spec), absent)
        )
    if plan.setup:
        problem = agents.problem(AgentSpec(command=plan.setup.run), env)
        detail = problem.replace("the agent's command", "`setup`") or SETUP_UNTRIED
        yield Finding("plan", "setup", State.BROKEN if problem else State.OK, detail)
    owners = {f"checks of {step.id}": step.checks for step in plan.steps} | {"wave_checks": plan.wave_checks}
    for owner, checks in owners.items():
        for command in filter(None, (check.run for check in checks)):
            if found := _check(command, file, env):
                yield Finding("plan", owner, *found)


def _plans_sandbox(file: PlanFile) -> tuple[State, str]:
    plan = file.plan
    if problem := confinement.problem(plan):
        return State.BROKEN, problem
    if missing := [path for path in confinement.listed_paths(plan, str(file.folder)) if not path.exists()]:
        return State.WARNING, f"`read` lists what is not on this machine: {some(missing)}"
    if gaps := confinement.gaps(plan):
        return State.WARNING, unenforced(gaps)
    return State.WARNING if plan.unconfined else State.OK, plan.reach


def _check(command: str, file: PlanFile, env: dict[str, str]) -> tuple[State, str] | None:
    """Returns what a check's command lacks, as far as can be told without running it."""
    problem = agents.problem(AgentSpec(command=command), env).replace("the agent's command", "the check")
    if file.plan.setup:
        return (State.WARNING, f"{problem} Leave it if `setup` installs it.") if problem else None
    names = [path.name for path in file.source.glob("*")]
    if not (line := ecosystems.suggest_setup(names, command)):
        return (State.BROKEN, problem) if problem else None
    if problem:
        return State.BROKEN, f"{problem} If the project depends on it, add `{line}` to the plan."
    if ecosystems.needs_node_modules(command) and _declares_packages(file.source):
        return State.BROKEN, f"`{command}` needs node_modules, and a workbench has none. Add `{line}`."
    if ".venv" in line and not file.plan.venv and ecosystems.needs_venv(command):
        return State.WARNING, f"If `{command}` needs the project's dependencies, add `{line}`."
    return None


def _declares_packages(source: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError):
        declared = json.loads((source / "package.json").read_bytes())
        return any(map(declared.get, ["dependencies", "devDependencies", "workspaces"]))
    return False
