"""Sends requests to a model through pydantic-ai, which takes seconds to import: only an attempt does."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelRequestPart, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from coordination.rules.outcomes import Ending, Outcome
from workers.agents import outcomes
from workers.agents.base import Assignment
from workers.agents.model.providers import PROVIDERS, Endpoint
from workers.agents.prices import Tokens, price
from workers.tools.definitions import Tool

SAFE_REPLY_TOKENS = 8192  # a provider refuses a cap above its model's own, and none is lower than this

_setting_up = threading.Lock()


class Ended(Exception):
    """The conversation cannot go on."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Chat:
    """One attempt's conversation. Its thread waits while the worker's one event loop makes a request."""

    def __init__(self, assignment: Assignment, endpoint: Endpoint, tools: Sequence[Tool] = ()) -> None:
        self._assignment, self._endpoint = assignment, endpoint
        with _setting_up:
            self._loop, self._model = _loop(), _model(endpoint)
        self._messages: list[ModelMessage] = []
        self._tools = [
            ToolDefinition(
                name=t.name, description=t.description, parameters_json_schema=t.schema, strict=False
            )
            for t in tools
        ]

    def send(
        self, parts: Sequence[ModelRequestPart], schema: Mapping[str, Any] | None = None
    ) -> ModelResponse:
        self._messages.append(ModelRequest(parts))
        try:
            response = self._shaped(schema) or self._request(
                ModelRequestParameters(function_tools=self._tools)
            )
        except (exceptions.AgentRunError, exceptions.UserError) as error:
            raise Ended(self._ending(error)) from error
        self._messages.append(response)
        self._charge(response)
        if ending := outcomes.over_limit(self._assignment) or _unfinished(response):
            raise Ended(ending)
        return response

    def _shaped(self, schema: Mapping[str, Any] | None) -> ModelResponse | None:
        """Requests a reply that fits the schema. Returns None if the provider cannot do that.

        The prompt shows the schema anyway.
        """
        if not schema or schema.get("type") != "object":
            return None
        shape = OutputObjectDefinition(dict(schema), name="output")
        try:
            return self._request(ModelRequestParameters(output_mode="native", output_object=shape))
        except exceptions.UserError:
            return None
        except exceptions.ModelHTTPError as error:
            if error.status_code in (400, 422):
                return None
            raise

    def _request(self, parameters: ModelRequestParameters) -> ModelResponse:
        stop = self._assignment.stop
        self._assignment.await_lease()
        if not stop.why:
            request = model_request(
                self._model,
                self._messages,
                model_settings=self._settings(),
                model_request_parameters=parameters,
            )
            future = asyncio.run_coroutine_threadsafe(request, self._loop)
            with stop.on_set(future.cancel), suppress(CancelledError):
                while not stop.why:  # more than once, since its clock stands still during a sleep
                    with suppress(TimeoutError):
                        return future.result(stop.remaining())
        raise Ended(Ending(Outcome.CANCELLED))

    def _settings(self) -> ModelSettings:
        settings = ModelSettings()
        if self._tools and self._endpoint.provider == "anthropic":
            settings["cache"] = True  # each turn sends all the earlier ones again
        spec, usage = self._assignment.spec, self._assignment.usage
        if spec.max_tokens:
            left = spec.max_tokens - usage.input_tokens - usage.output_tokens
            if left <= SAFE_REPLY_TOKENS:
                settings["max_tokens"] = max(left, 16)  # the least that OpenAI takes
        return settings

    def _charge(self, response: ModelResponse) -> None:
        used = response.usage
        tokens = Tokens(
            used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
        )
        if tokens != Tokens():  # a server that counts nothing leaves the cost unknown
            dollars = price(self._assignment.spec, self._endpoint.provider, self._endpoint.model, tokens)
            self._assignment.usage.add(dollars, tokens.input, tokens.output)

    def _ending(self, error: Exception) -> Ending:
        body = getattr(error, "body", None)
        said = body.get("error", body) if isinstance(body, dict) else None
        words = said.get("message") if isinstance(said, dict) else None
        message, sign_in = self._assignment.log.mask(str(words or error)), self._endpoint.sign_in
        match error:
            case exceptions.ModelQuotaExceededError() if getattr(error, "status_code", None) != 429:
                ending = outcomes.refusal(402, message, sign_in)
            case exceptions.ModelAuthenticationError() if getattr(error, "status_code", None) != 403:
                ending = outcomes.refusal(401, message, sign_in)
            case exceptions.ModelNotFoundError():
                ending = outcomes.refusal(404, message, sign_in)
            case exceptions.ModelHTTPError():
                ending = outcomes.refusal(error.status_code, message, sign_in, error.retry_after)
            case exceptions.ModelConnectionError():
                ending = outcomes.refusal(None, f"{self._endpoint.url}: {message}", sign_in)
            case exceptions.UserError() | exceptions.ModelRequestRejectedError():  # before it was sent
                ending = outcomes.broken("This model cannot be used this way", f"Choose another.\n{message}")
            case _:
                cause = "The model's reply could not be read"
                return Ending(Outcome.FAILED, f"{cause}: {message[: outcomes.TAIL]}", cause)
        if len(self._messages) == 1:
            self._assignment.usage.add(0.0)  # no model answered, so the cost is known
        return ending


def _unfinished(response: ModelResponse) -> Ending | None:
    """Returns a failure if the reply was cut off or refused.

    Half a reply must not become a file, or half a tool call be run.
    """
    causes = {"length": "The reply was cut off at a token limit", "content_filter": "The model refused"}
    cause = causes.get(response.finish_reason or "")
    return Ending(Outcome.FAILED, f"{cause}.", cause) if cause else None


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model requests", daemon=True).start()
    return loop


@lru_cache(maxsize=64)
def _model(endpoint: Endpoint) -> Model:
    """Returns the endpoint's client.

    Kept, so that orders share connections. The SDKs retry nothing: the worker waits out an outage.
    """
    if endpoint.provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropic(api_key=endpoint.key, base_url=endpoint.url, max_retries=0)
        return AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=client))

    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(
        openai_client=AsyncOpenAI(api_key=endpoint.key, base_url=endpoint.url, max_retries=0)
    )
    kind = OpenAIResponsesModel if endpoint.url == PROVIDERS["openai"].default_url else OpenAIChatModel
    return kind(endpoint.model, provider=provider)
