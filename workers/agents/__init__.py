"""Runs each kind of agent: a shell command, an agent CLI or a model's API. Nothing here imports Django."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from coordination.plans.spec import AgentSpec
from coordination.rules.outcomes import Ending
from workers.agents import command, model, presets
from workers.agents.base import Assignment
from workers.agents.model.providers import PROVIDERS, starter


class Kind(Protocol):
    """What the module of each kind of agent has."""

    def run(self, assignment: Assignment) -> Ending | None: ...
    def preface(self, spec: AgentSpec, tools: Sequence[str]) -> str: ...
    def keys(self, spec: AgentSpec) -> list[str]: ...
    def problem(self, spec: AgentSpec, env: Mapping[str, str]) -> str: ...
    def priced(self, spec: AgentSpec) -> bool: ...


KINDS: dict[str, Kind] = {"command": command, "preset": presets, "model": model}


def run(assignment: Assignment) -> Ending | None:
    """Runs the agent. Returns None if it ended normally, so that its work goes to the checker."""
    return KINDS[assignment.spec.kind].run(assignment)


def preface(spec: AgentSpec, tools: Sequence[str]) -> str:
    """Returns the brief's last section, which tells the agent how to call these tools."""
    return KINDS[spec.kind].preface(spec, tools)


def keys(spec: AgentSpec) -> list[str]:
    """Returns the provider's usual variables, which the agent gets without the plan listing them."""
    return KINDS[spec.kind].keys(spec)


def problem(spec: AgentSpec, env: Mapping[str, str]) -> str:
    """Returns why the agent cannot run here and how to fix that, or "". It calls no model."""
    return KINDS[spec.kind].problem(spec, {**env, **spec.env})


def priced(spec: AgentSpec) -> bool:
    """Returns whether an attempt's cost will be known."""
    return KINDS[spec.kind].priced(spec)


def found(env: Mapping[str, str]) -> list[tuple[str, AgentSpec]]:
    """Returns the agents that this machine could use: CLIs with a login, then keys, then other CLIs."""
    clis = [(name, AgentSpec.model_validate({"preset": name})) for name in presets.PRESETS]
    apis = [
        (name, AgentSpec(model=f"{name}:{offered}"))
        for name, provider in PROVIDERS.items()
        if env.get(provider.key) and (offered := starter(name, env.get(provider.url)))
    ]
    usable = [(name, spec) for name, spec in clis + apis if not problem(spec, env)]
    return sorted(usable, key=lambda pair: bool(pair[1].preset) and not presets.signed_in(pair[1], env))
