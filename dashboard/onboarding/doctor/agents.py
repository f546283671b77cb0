"""Examines which agents and keys are at hand."""

import os
from collections.abc import Iterator

from coordination.plans.spec import AgentSpec
from dashboard.onboarding.choosing import named
from dashboard.onboarding.doctor.findings import Finding, State
from workers import agents
from workers.agents import presets
from workers.agents.model.providers import PROVIDERS
from workers.attempts import environment


def examine_agents() -> Iterator[Finding]:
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


def examine_keys() -> Iterator[Finding]:
    names = {provider.key for provider in PROVIDERS.values()}
    names.update(*(preset.credentials for preset in presets.PRESETS.values()))
    return (Finding("key", name, State.OK, "set") for name in sorted(names) if os.environ.get(name))
