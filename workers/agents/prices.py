"""Works out what tokens cost."""

from contextlib import suppress
from dataclasses import dataclass

from coordination.plans.spec import AgentSpec


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # with those read from and written to the provider's cache
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


def price(spec: AgentSpec, provider: str, model: str | None, tokens: Tokens) -> float | None:
    """Returns dollars at the plan's `prices`, else at the list price, or None if neither is known."""
    if spec.prices:
        return (tokens.input * spec.prices.input + tokens.output * spec.prices.output) / 1e6
    if not model:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    if spec.base_url:
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, model, provider_api_url=spec.base_url).total_price)
    with suppress(LookupError, ValueError):
        return float(calc_price(usage, model, provider_id=provider).total_price)
    return None
