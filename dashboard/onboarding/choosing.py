"""Turns what a person typed into an agent, and an agent into a line of a plan."""

import json
import os
import re

from pydantic import ValidationError

from coordination.errors import BadInput
from coordination.plans.spec import AgentSpec
from coordination.rules.text import suggest
from workers import agents
from workers.agents.model.providers import PROVIDERS, starter
from workers.agents.presets import PRESETS


def named(name: str, base_url: str | None = None) -> AgentSpec:
    """Returns the agent for a preset, for PROVIDER:MODEL, or for a provider alone with its usual model."""
    provider, _, model = name.partition(":")
    if name in PRESETS:
        return _agent(preset=name, base_url=base_url)
    if provider in PROVIDERS:
        if not model and (why := _why_no_starter(provider, base_url)):
            raise BadInput(why)
        return _agent(model=f"{provider}:{model or PROVIDERS[provider].starter}", base_url=base_url)
    choices = ", ".join([*PRESETS, *(f"{each}:MODEL" for each in PROVIDERS)])
    raise BadInput(
        f"There is no agent {name!r}.{suggest(name, [*PRESETS, *PROVIDERS])} There are: {choices}."
    )


def chosen(name: str | None, base_url: str | None, command: str | None = None) -> AgentSpec | None:
    """Returns the agent that the options name, if they name one."""
    if command is not None and (name or base_url):
        raise BadInput("--command goes with neither --agent nor --base-url.")
    if base_url and not name:
        raise BadInput("--base-url needs --agent, such as --agent openai:MODEL.")
    if command is not None:
        return _agent(command=command)
    return None if name is None else named(name, base_url)


def found() -> dict[str, AgentSpec]:
    """Returns the agents that work on this machine, best first."""
    return dict(agents.found(os.environ))


def why_none_found() -> str:
    tried = [name for name, each in PROVIDERS.items() if each.starter or each.is_named_in(os.environ)]
    whys = (_why_no_starter(name) for name in tried)
    return next(filter(None, whys), "No agent CLI or key was found.")


def _why_no_starter(provider: str, base_url: str | None = None) -> str:
    variable = PROVIDERS[provider].url
    if not PROVIDERS[provider].starter:
        return f"Name a model of {provider}: --agent {provider}:MODEL."
    if starter(provider, base_url or os.environ.get(variable)):
        return ""
    given = "--base-url" if base_url else variable
    return f"{given} names another server, so name its model too: --agent {provider}:MODEL."


def _agent(**keys: str | None) -> AgentSpec:
    try:
        return AgentSpec.model_validate({key: value for key, value in keys.items() if value is not None})
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise BadInput(f"{'--command' if 'command' in keys else '--base-url'}: {cause}") from None


def as_yaml(spec: AgentSpec) -> str:
    keys = spec.model_dump(exclude_defaults=True)
    return "{" + ", ".join(f"{key}: {scalar(value)}" for key, value in keys.items()) + "}"


def scalar(text: str) -> str:
    bare = re.fullmatch(r"[A-Za-z][\w.-]*", text) and text.lower() != "null"
    return text if bare else json.dumps(text, ensure_ascii=False)
