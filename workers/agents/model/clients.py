"""Sets up pydantic-ai's client for an endpoint, and the settings that its requests carry."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from coordination.plans.spec import AgentSpec
from workers.agents.model.providers import PROVIDERS, Endpoint

# The step's timeout ends a request, so the SDKs' own, of ten minutes or less, are put out of its way.
LONGEST_REQUEST = 7 * 24 * 3600
TAKE_NO_TIMEOUT = ("bedrock", "cohere", "huggingface", "xai")
OPENAI_MODEL = re.compile(r"(openai/)?(gpt-|o)\d")
NO_TAGS = ("\0<think>", "\0</think>")


@lru_cache(maxsize=64)
def model_at(endpoint: Endpoint, *, verbatim: bool) -> Model:
    """Returns the endpoint's client. It is kept, so that orders share connections.

    `verbatim`: pydantic-ai leaves `<think>` tags in a reply. It would cut them out wherever they stand.
    """
    provider = _provider(endpoint)
    name = "openai-chat" if endpoint.is_compatible_server else endpoint.provider
    kind: Callable[..., Model] = type(infer_model(f"{name}:{endpoint.model}", lambda _: provider))
    profile: dict[str, object] = {"thinking_tags": NO_TAGS} if verbatim else {}
    if endpoint.is_compatible_server and not OPENAI_MODEL.match(endpoint.model):
        # Ollama and DeepSeek read only the older `max_tokens`, which only OpenAI's own models refuse.
        profile["openai_chat_supports_max_completion_tokens"] = False
    return kind(endpoint.model, provider=provider, profile=lambda known: known | profile)


def _provider(endpoint: Endpoint) -> Any:
    given = {"api_key": endpoint.key, PROVIDERS[endpoint.provider].url_argument: endpoint.url}
    arguments: dict[str, object] = {name: value for name, value in given.items() if value}
    if endpoint.provider == "bedrock":
        arguments["aws_read_timeout"] = LONGEST_REQUEST
    provider = infer_provider_class(endpoint.provider)(**arguments, **dict(endpoint.arguments))
    if hasattr(provider.client, "max_retries"):
        provider.client.max_retries = 0  # `Chat` decides what is sent again
    return provider


def settings_for(spec: AgentSpec, endpoint: Endpoint, model: Model) -> ModelSettings:
    """Returns the agent's `settings` under pydantic-ai's names."""
    settings = spec.settings.dump() if spec.settings else {}
    if effort := settings.pop("reasoning_effort", None):
        if model.profile.get("supports_thinking"):
            settings["thinking"] = effort != "none" and effort
        else:  # pydantic-ai would drop `thinking` for a model that it does not know
            settings["openai_reasoning_effort"] = effort
    if endpoint.provider not in TAKE_NO_TIMEOUT:
        settings["timeout"] = LONGEST_REQUEST
    return cast(ModelSettings, settings)
