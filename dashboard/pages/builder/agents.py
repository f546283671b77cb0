"""Offers the agents that work on this machine, and turns a choice into a plan's agent and back."""

import os
import re
from dataclasses import dataclass
from typing import Any

from coordination.errors import BadInput
from coordination.plans.spec import AgentSpec
from dashboard.onboarding import choosing, doctor
from workers import agents
from workers.agents.model.providers import PROVIDERS, starter
from workers.agents.presets import PRESETS

LOCAL, OTHER = "local", "other"
FIELDS = {"agent", "local_model", "address", "model", "price_in", "price_out"}
TITLES = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "openai": "OpenAI"}
# It costs nothing, and the server at a typed address is not sent the key that is meant for OpenAI.
ON_OWN_SERVER: dict[str, object] = {"prices": {"input": 0, "output": 0}, "env": {"OPENAI_API_KEY": ""}}


@dataclass(frozen=True)
class Offer:
    value: str
    title: str
    note: str
    priced: bool


def offers() -> list[Offer]:
    """Returns the agents that were found. Models come first: they cost least, and can be quoted."""
    found = sorted(choosing.found().values(), key=lambda spec: bool(spec.preset))
    return [_offer(spec) for spec in found]


def unoffered() -> list[str]:
    """Returns the providers that are set up here, but whose model only the person can name."""
    return [
        name
        for name, each in PROVIDERS.items()
        if each.is_named_in(os.environ) and not starter(name, os.environ.get(each.url))
    ]


def _offer(spec: AgentSpec) -> Offer:
    if spec.model:
        provider, _, model = spec.model.partition(":")
        return Offer(
            spec.model,
            TITLES.get(provider, provider.title()),
            f"{model}, with your key.",
            agents.priced(spec),
        )
    state, detail = examine(spec)
    note = "With your login or key. The pilot shows its price." if state == doctor.State.OK else detail
    name = spec.preset or ""
    return Offer(name, TITLES.get(name, name), note, agents.priced(spec))


def examine(spec: AgentSpec) -> tuple[doctor.State, str]:
    return doctor.examine_agent(spec, dict(os.environ), doctor.State.BROKEN)


def chosen(answers: dict[str, Any]) -> AgentSpec:
    """Returns the agent that the form's answers name. A model gets no tools, and so only replies."""
    more: dict[str, object] = {}
    if answers["agent"] == LOCAL:
        if not (answers["local_model"] and re.fullmatch(r"https?://\S+", answers["address"])):
            raise BadInput("Give the local model's name, and its address with http://.")
        spec, more = choosing.named(f"openai:{answers['local_model']}", answers["address"]), ON_OWN_SERVER
    else:
        name = answers["model"] if answers["agent"] == OTHER else answers["agent"]
        if name not in PRESETS and not name.partition(":")[2]:
            raise BadInput("Name the provider and its model, as in openai:NAME.")
        spec = choosing.named(name)
        prices = {"input": answers["price_in"], "output": answers["price_out"]}
        asked = answers["agent"] == OTHER or not agents.priced(spec)  # otherwise the page hides both fields
        if asked and set(prices.values()) != {None}:
            if None in prices.values():
                raise BadInput("Give both prices, or neither.")
            more = {"prices": prices}
    return AgentSpec.model_validate(spec.dump() | more | ({"tools": []} if spec.kind == "model" else {}))


def answers_for(spec: AgentSpec) -> dict[str, Any] | None:
    """Returns the answers that name this agent, or None if it has settings that the form lacks."""
    answers: dict[str, Any] = dict.fromkeys(FIELDS)
    name = spec.preset or spec.model or ""
    if spec.base_url:
        answers |= {"agent": LOCAL, "local_model": name.partition(":")[2], "address": spec.base_url}
    else:
        offered = any(offer.value == name and not (offer.priced and spec.prices) for offer in offers())
        answers |= {"agent": name} if offered else {"agent": OTHER, "model": name}
        answers |= {"price_in": spec.prices.input, "price_out": spec.prices.output} if spec.prices else {}
    try:
        return answers if chosen(answers) == spec else None
    except BadInput:
        return None
