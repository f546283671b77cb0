"""Works out what an agent's tokens cost."""

from contextlib import suppress
from dataclasses import dataclass

from coordination.plans.spec import AgentSpec

PRESET_PROVIDERS = {"claude": "anthropic", "codex": "openai", "gemini": "google", "opencode": "openai"}
SHORT_REQUEST = 10_000  # input tokens; no provider's dearer rates for long requests start this low


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # with those read from and written to the provider's cache
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


def price(spec: AgentSpec, tokens: Tokens, model: str | None = None, *, summed: bool = False) -> float | None:
    """Returns dollars at the plan's `prices`, else at the list price, or None if neither is known.

    `model` is the one that answered, where a CLI says so. Tokens that are `summed` over several requests
    are priced as short ones.
    """
    if spec.prices:
        return (tokens.input * spec.prices.input + tokens.output * spec.prices.output) / 1e6
    if spec.preset:
        provider, model = PRESET_PROVIDERS[spec.preset], model or spec.model
    else:
        provider, _, model = (spec.model or "").partition(":")
    if not model:
        return None
    from genai_prices import Usage, calc_price

    parts = 1
    while summed and tokens.input > parts * SHORT_REQUEST:
        parts *= 2  # which divides a float exactly, so the cached tokens never come to more than the input
    usage = Usage(
        input_tokens=tokens.input / parts,
        output_tokens=tokens.output / parts,
        cache_read_tokens=tokens.cache_read / parts,
        cache_write_tokens=tokens.cache_write / parts,
    )
    if spec.base_url:
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, model, provider_api_url=spec.base_url).total_price * parts)
    with suppress(LookupError, ValueError):
        return float(calc_price(usage, model, provider_id=provider).total_price * parts)
    return None
