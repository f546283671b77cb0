"""The kinds of agent: a shell command, an agent CLI and a model's API. Nothing here imports Django."""

from collections.abc import Mapping, Sequence

from coordination.plans.spec import AgentSpec
from coordination.rules.endings import Ending
from workers.agents import command
from workers.agents.base import Assignment


def run(assignment: Assignment) -> Ending | None:
    """None means that the agent ended normally, and its work goes to the checker."""
    return command.run(assignment)


def preface(spec: AgentSpec, tools: Sequence[str]) -> str:
    """The brief's last section, which tells the agent how to call these tools."""
    return command.preface(spec, tools)


def keys(spec: AgentSpec) -> list[str]:
    """The provider's usual variables, which the agent gets without the plan listing them."""
    return command.keys(spec)


def problem(spec: AgentSpec, env: Mapping[str, str]) -> str:
    """Why the agent cannot run here and how to fix that, or nothing. It calls no model."""
    return command.problem(spec, env)


def priced(spec: AgentSpec) -> bool:
    """Will an attempt's cost be known?"""
    return command.priced(spec)
