"""Sends requests to a model through pydantic-ai, which takes seconds to import: only an attempt does."""

import asyncio
import random
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelRequestPart, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from coordination.plans.prices import Tokens, price
from coordination.rules.outcomes import THROTTLED, Ending, Outcome
from workers.agents import journal, outcomes, refusals
from workers.agents.base import Assignment
from workers.agents.model import clients, failures, schemas
from workers.agents.model.providers import Endpoint
from workers.tools.definitions import Tool

SAFE_REPLY_TOKENS = 8192  # a provider refuses a cap above its model's own, and none is lower than this
TOKEN = 4  # characters, roughly
FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0  # seconds before a request is sent again, where the provider names none

_setting_up = threading.Lock()


class Ended(Exception):
    """The conversation cannot go on."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Chat:
    """One attempt's conversation. Its thread waits while the worker's one event loop makes a request."""

    def __init__(self, assignment: Assignment, endpoint: Endpoint, tools: Sequence[Tool] = ()) -> None:
        self._assignment, self._endpoint = assignment, endpoint
        try:
            with _setting_up:
                self._loop = _loop()
                self._model = clients.model_at(endpoint, verbatim=assignment.spec.tools == [])
        except Exception as error:  # each SDK has errors of its own for a missing region, profile or login
            assignment.usage.add(0.0)
            cause = f"The provider {endpoint.provider} is not set up"
            raise Ended(outcomes.broken(cause, str(error))) from error
        self._messages: list[ModelMessage] = []
        self._tokens = 0  # of the conversation: counted up to the last answer, and guessed after it
        self._tools = [
            ToolDefinition(
                name=t.name, description=t.description, parameters_json_schema=t.schema, strict=False
            )
            for t in tools
        ]

    def send(
        self, parts: Sequence[ModelRequestPart], schema: Mapping[str, Any] | None = None
    ) -> ModelResponse:
        """Returns the model's whole answer, and charges it. Raises `Ended` if there is none."""
        self._messages.append(request := ModelRequest(parts))
        self._tokens += sum(map(len, failures.texts([request]))) // TOKEN
        response = self._answer(schema if schemas.can_be_enforced(schema) else None)
        self._charge(response)
        self._tokens = response.usage.total_tokens or self._tokens + len(response.text or "") // TOKEN
        self._assignment.pace.answered(self._tokens)
        counted = response.usage.input_tokens if self._endpoint.url else 0  # only a server of one's own cuts
        if ending := (
            outcomes.over_limit(self._assignment)
            or failures.cut_prompt(self._messages, counted)
            or failures.unfinished(response)
        ):
            raise Ended(ending)
        self._messages.append(response)
        return response

    def _answer(self, schema: Mapping[str, Any] | None) -> ModelResponse:
        """Sends the conversation until it is answered. Every request is sent, and sent again, from here.

        It waits out an outage only to save turns that were paid for. Before the first answer nothing is
        lost by ending, and the worker waits without holding a slot.
        """
        begun, waited, tries = len(self._messages) > 1, 0.0, count()
        while True:
            try:
                return self._request(schema)
            except Exception as error:
                if not failures.is_the_providers(error):
                    raise
                if schema and _may_be_about_the_schema(error):
                    schema = None  # the prompt shows it anyway
                    continue
                ending = failures.of_error(error, self._endpoint, self._assignment.log.mask)
            backoff = min(FIRST_WAIT * 2 ** next(tries), LONGEST_WAIT) * random.uniform(0.75, 1)
            wait = max(ending.retry_after or backoff, FIRST_WAIT / 10)
            waited += wait
            if ending.cause == failures.UNREAD:  # it may have been paid for, and its tokens are lost with it
                self._assignment.usage.partial = self._assignment.usage.dollars is not None
            elif not begun:
                self._assignment.usage.add(0.0)  # no model answered, so the cost is known
            if ending.outcome != Outcome.OUTAGE or not begun or waited > refusals.PATIENCE:
                raise Ended(ending)
            if ending.cause == THROTTLED:
                self._assignment.pace.throttled()
            self._wait(wait, ending.cause)

    def _wait(self, seconds: float, why: str) -> None:
        """Waits, without using up the step's timeout."""
        journal.result(self._assignment.log, f"{why}. Sending again in {seconds:.1f} s.", failed=True)
        self._assignment.stop.extend(seconds)
        self._assignment.stop.wait(seconds)

    def _request(self, schema: Mapping[str, Any] | None) -> ModelResponse:
        """Sends the conversation once."""
        stop = self._assignment.stop
        self._assignment.pace.await_turn(self._tokens)
        self._assignment.await_lease()
        if not stop.why:
            request = model_request(
                self._model,
                self._messages,
                model_settings=self._settings(),
                model_request_parameters=self._parameters(schema),
            )
            future = asyncio.run_coroutine_threadsafe(request, self._loop)
            with stop.on_set(future.cancel), suppress(CancelledError):
                while not stop.why:  # more than once, since its clock stands still during a sleep
                    with suppress(TimeoutError):
                        return future.result(stop.remaining())
        elif len(self._messages) == 1:
            self._assignment.usage.add(0.0)  # nothing was sent
        raise Ended(Ending(Outcome.CANCELLED))

    def _parameters(self, schema: Mapping[str, Any] | None) -> ModelRequestParameters:
        if not schema:
            return ModelRequestParameters(function_tools=self._tools)
        shape = OutputObjectDefinition(dict(schema), name="output")
        return ModelRequestParameters(output_mode="native", output_object=shape)

    def _settings(self) -> ModelSettings:
        spec, usage = self._assignment.spec, self._assignment.usage
        settings = clients.settings_for(spec, self._endpoint, self._model)
        if self._endpoint.marks_cache:
            # With tools, each turn sends all the earlier ones again. Without, only the start recurs.
            settings["cache"] = {"messages": bool(self._tools)}
        if spec.max_tokens:
            left = spec.max_tokens - usage.input_tokens - usage.output_tokens
            if left <= settings.get("max_tokens", SAFE_REPLY_TOKENS):
                settings["max_tokens"] = max(left, 16)  # the least that OpenAI takes
        return settings

    def _charge(self, response: ModelResponse) -> None:
        used = response.usage
        tokens = Tokens(
            used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
        )
        if tokens != Tokens():  # a server that counts nothing leaves the cost unknown
            dollars = price(self._assignment.spec, tokens)
            self._assignment.usage.add(dollars, tokens.input, tokens.output)


def _may_be_about_the_schema(error: Exception) -> bool:
    return isinstance(error, exceptions.UserError) or getattr(error, "status_code", None) in (400, 422)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model requests", daemon=True).start()
    return loop
