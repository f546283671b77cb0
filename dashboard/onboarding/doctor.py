"""Finds out what works on this machine. Nothing here calls a model, shows a key or changes the home."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from django.conf import settings
from django.db import Error, connection

from coordination.db import database
from coordination.errors import Refused
from coordination.maintenance.schema import Schema
from coordination.plans.reading import PlanFile
from coordination.plans.spec import AgentSpec
from coordination.plans.spec.sandbox import unenforced
from coordination.rules import ecosystems
from coordination.rules.limits import MB
from coordination.rules.text import some
from dashboard.onboarding import sandbox_trials
from dashboard.onboarding.choosing import named
from workers import agents, validate_plan, workdir
from workers.agents import presets
from workers.agents.model.providers import PROVIDERS
from workers.attempts import confinement, environment
from workers.processes import support

LITTLE_ROOM = 500 * MB
PATIENCE = 10  # seconds
SETUP_UNTRIED = "not run here. `wavecard run PLAN --dry-run --checks` runs it, and then the checks"


class State(StrEnum):
    OK = "ok"
    ABSENT = "absent"  # and nothing asks for it
    WARNING = "warning"
    BROKEN = "broken"


@dataclass(frozen=True)
class Finding:
    topic: str
    name: str
    state: State
    detail: str


def examine(file: PlanFile | None) -> list[Finding]:
    parts = {"home": _home, "database": _database, "broker": _broker, "sandbox": _sandbox, "strict": _strict}
    system = [Finding("system", name, *test()) for name, test in parts.items()]
    return [*system, *_agents(), *_keys(), *(_plan(file) if file else ())]


def _home() -> tuple[State, str]:
    home = settings.WAVECARD_HOME
    nearest = next(filter(os.path.lexists, [home, *home.parents]))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return State.BROKEN, f"You cannot write in {home}. Set WAVECARD_HOME."
    free = shutil.disk_usage(nearest).free
    room = f"{home}, with {free / MB / 1024:,.1f} GB free"
    state = State.WARNING if free < LITTLE_ROOM else State.OK
    return state, room if nearest == home else f"{room}; the first job creates it"


def _database() -> tuple[State, str]:
    config = connection.settings_dict
    host = f" on {config['HOST']}" if config["HOST"] else ""
    where, file = f"{connection.display_name}, {config['NAME']}{host}", Path(config["NAME"])
    try:
        database.refuse_old_sqlite()
    except Refused as refusal:
        return State.BROKEN, str(refusal)
    if connection.vendor == "sqlite" and not os.path.exists(file):  # connecting would make it
        if file.parent == settings.WAVECARD_HOME or os.access(file.parent, os.W_OK):
            return State.OK, f"{where}; the first job creates it"
        return State.BROKEN, f"{where}: it cannot be created there. Check WAVECARD_DATABASE_URL."
    config["OPTIONS"].pop("pool", None)  # a pool would keep trying, and then report only that time ran out
    try:
        outdated = Schema(connection).outdated
    except Error as error:
        return State.BROKEN, f"{where}: {_first_line(error)}"
    return State.OK, f"{where}; the next command brings its tables up to date" if outdated else where


def _broker() -> tuple[State, str]:
    from kombu import Connection

    if settings.WAVECARD_EMBEDDED:
        return State.OK, "embedded, so there is no service to start"
    try:
        with Connection(settings.WAVECARD_BROKER_URL, connect_timeout=PATIENCE) as broker:
            broker.ensure_connection(max_retries=0)
            return State.OK, broker.as_uri().partition("?")[0]  # which masks the password
    except ValueError:  # its text may quote a part of the password
        return State.BROKEN, "WAVECARD_BROKER_URL should look like redis://HOST:PORT/0."
    except Exception as error:  # each transport has errors of its own
        return State.BROKEN, f"WAVECARD_BROKER_URL cannot be reached: {_first_line(error)}"


def _sandbox() -> tuple[State, str]:
    try:
        if not workdir.sandboxed():
            off = settings.WAVECARD_SANDBOX == "off"
            why = "WAVECARD_SANDBOX is off" if off else "There is no Landlock here"
            return State.WARNING, f"{why}, so agents can read and write whatever you can."
    except Refused as refusal:
        return State.BROKEN, str(refusal)
    if failure := sandbox_trials.try_ordinary():
        return State.BROKEN, f"A trial command was not confined as it should be: {failure}"
    return State.OK, f"Landlock confined a trial command (version {support.support().landlock})"


def _strict() -> tuple[State, str]:
    if settings.WAVECARD_SANDBOX == "off":
        return State.WARNING, "WAVECARD_SANDBOX is off, so `sandbox: strict` does nothing."
    system = support.support()
    if failure := sandbox_trials.try_strict(system):
        return State.BROKEN, f"A trial command was not confined as it should be: {failure}"
    if system.gaps:
        return State.WARNING, f"Agents can still {'; '.join(system.gaps)}. {' '.join(system.causes)}"
    return State.OK, "a trial command was refused other files, TCP, UDP and Unix sockets"


def _plans_sandbox(file: PlanFile) -> tuple[State, str]:
    plan = file.plan
    if problem := confinement.problem(plan):
        return State.BROKEN, problem
    if missing := [path for path in confinement.listed_paths(plan, str(file.folder)) if not path.exists()]:
        return State.WARNING, f"`read` lists what is not on this machine: {some(missing)}"
    if gaps := confinement.gaps(plan):
        return State.WARNING, unenforced(gaps)
    return State.OK if plan.sandbox else State.WARNING, plan.reach


def _agents() -> Iterator[Finding]:
    env = dict(os.environ)
    for name in presets.PRESETS:
        yield Finding("agent", name, *examine_agent(named(name), env, State.ABSENT))
    for name, provider in PROVIDERS.items():
        if (asked_for := provider.is_named_in(env)) or provider.starter:
            if_not = State.WARNING if asked_for and provider.starter else State.ABSENT
            yield Finding("agent", name, *examine_agent(named(f"{name}:MODEL"), env, if_not))


def examine_agent(spec: AgentSpec, env: dict[str, str], if_not: State) -> tuple[State, str]:
    """Returns whether an agent can run here, and why. `if_not` is the state of one that cannot."""
    if problem := environment.missing_secrets(spec) or agents.problem(spec, env):
        return if_not, problem
    if not spec.preset:
        return State.OK, "set up, but not called" if spec.model else "a command, which was not run"
    if who_pays := presets.who_pays(spec, env):
        return State.OK, f"installed. {who_pays}"
    if presets.signed_in(spec, env):
        return State.OK, "installed, with a login or key"
    sign_in = presets.PRESETS[spec.preset].sign_in
    return State.WARNING, f"Installed, but no login or key is in sight. {sign_in}"


def _keys() -> Iterator[Finding]:
    names = {provider.key for provider in PROVIDERS.values()}
    names.update(*(preset.credentials for preset in presets.PRESETS.values()))
    return (Finding("key", name, State.OK, "set") for name in sorted(names) if os.environ.get(name))


def _plan(file: PlanFile) -> Iterator[Finding]:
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


def _check(command: str, file: PlanFile, env: dict[str, str]) -> tuple[State, str] | None:
    """Returns what a check's command lacks, as far as can be told without running it."""
    problem = agents.problem(AgentSpec(command=command), env).replace("the agent's command", "the check")
    if file.plan.setup:
        return (State.WARNING, f"{problem} Leave it if `setup` installs it.") if problem else None
    names = [path.name for path in file.source.glob("*")]
    if not (line := ecosystems.suggest_setup(names, command)):
        return (State.BROKEN, problem) if problem else None
    if problem:
        return (
            State.BROKEN,
            f"{problem} If the project depends on it, add `{line}` to the plan.",
        )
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


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
