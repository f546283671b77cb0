"""Prices a request by its provider and model."""

from coordination.plans import prices
from coordination.plans.prices import Tokens as Tokens
from coordination.plans.spec import AgentSpec


def price(spec: AgentSpec, provider: str, model: str | None, tokens: Tokens) -> float | None:
    return prices.price(spec, tokens, model)
