"""Reads what went wrong from pydantic-ai's errors, and from replies that only look whole."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelMessage, ModelResponse

from coordination.rules.outcomes import Ending, Outcome
from workers.agents import outcomes, refusals
from workers.agents.model.providers import Endpoint

# What pydantic-ai has made of a provider's own codes, as the status that means the same.
STATUSES: dict[type[Exception], int] = {
    exceptions.ModelQuotaExceededError: 402,
    exceptions.ModelContextWindowExceededError: 413,
    exceptions.ModelNotFoundError: 404,
    exceptions.ModelRateLimitError: 429,
}
STATUSES_WHERE_NONE: dict[type[Exception], int] = {
    exceptions.ModelUnavailableError: 503,
    exceptions.ModelServerError: 500,
    exceptions.ModelConnectionError: refusals.NO_ANSWER,
    exceptions.ModelEmptyResponseError: 502,
}
# Other servers' reasons for a reply that came to its end. Any other that pydantic-ai does not know is not.
FINISHED = re.compile(r"stop(_sequence)?|eos(_token)?|end(_turn)?|completed?|normal|tool_(use|call)s?", re.I)
# No tokeniser makes one token of two of these.
PIECE = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,4}|\d{1,3}|[^\W\d]{1,16}")
SMALLEST_CONTEXT = 1024  # a lower count is that of a server which leaves out the tokens in its cache
UNREAD = "The model's reply could not be read"


def is_the_providers(error: Exception) -> bool:
    """Returns whether the error is about the provider, and not a fault of the worker's."""
    return isinstance(error, (exceptions.AgentRunError, exceptions.UserError)) or _is_about_a_login(error)


def _is_about_a_login(error: Exception) -> bool:
    """Returns whether a cloud's SDK found no usable login, which pydantic-ai passes on as it is."""
    return type(error).__module__ in ("botocore.exceptions", "google.auth.exceptions")


def of_error(error: Exception, endpoint: Endpoint, mask: Callable[[str], str]) -> Ending:
    """Returns the ending for a request that raised."""
    said = _said(error)
    message = mask(" ".join(filter(None, [str(said.get("message") or error), _code(said)])))
    if _is_about_a_login(error):
        return outcomes.broken(
            f"The provider {endpoint.provider} is not set up", f"{endpoint.sign_in}\n{message}"
        )
    if isinstance(error, exceptions.ModelConnectionError):
        message = f"{endpoint.url or endpoint.provider}: {message}"
    status, wait = _status(error, said), getattr(error, "retry_after", None)
    if status is None and isinstance(error, (exceptions.UserError, exceptions.ModelRequestRejectedError)):
        return outcomes.broken("This model cannot be used this way", message)  # it was never sent
    unread = Ending(Outcome.FAILED, f"{UNREAD}: {message[: outcomes.TAIL]}", UNREAD)
    if status is None and not said:  # the message may quote what the model wrote
        return unread
    return refusals.judge(status, message, endpoint.sign_in, wait) or unread


def _said(error: Exception) -> dict[str, Any]:
    """Returns the provider's own error, which may have come in the body of a 200."""
    match getattr(error, "body", None):
        case {"error": dict(said)} | {"Error": dict(said)}:
            return {name.lower(): value for name, value in said.items()}
        case {"error": str(message)}:
            return {"message": message}
        case dict(said) if "message" in said:
            return said
    return {}


def _code(said: dict[str, Any]) -> str:
    match said:
        case {"metadata": {"flagged_input": _}}:
            return "(flagged)"
        case {"code": str(code)} if not code.isdecimal():
            return f"({code})"
    return ""


def _status(error: Exception, said: dict[str, Any]) -> int | None:
    status: int | None = getattr(error, "status_code", None)
    if status is None and re.fullmatch(r"[45]\d\d", str(said.get("code"))):
        status = int(said["code"])
    if status is None and said.get("type") in ("server_error", "api_error"):
        status = 500
    if isinstance(error, exceptions.ModelAuthenticationError) and status != 403:
        return 401
    if isinstance(error, exceptions.ModelRateLimitError) and status == 413:  # Groq: over a minute's tokens
        return status
    kinds = STATUSES if status else STATUSES | STATUSES_WHERE_NONE
    return next((meant for kind, meant in kinds.items() if isinstance(error, kind)), status)


def unfinished(response: ModelResponse) -> Ending | None:
    """Returns a failure if the reply was cut off or refused.

    Half a reply must not become a file, or half a tool call be run.
    """
    stated = str((response.provider_details or {}).get("finish_reason") or "")
    unknown = response.finish_reason is None and stated and not FINISHED.fullmatch(stated)
    if response.finish_reason == "length":
        cause = "The reply was cut off at a token limit"
    elif response.finish_reason == "content_filter":
        cause = "The model refused"
    elif response.finish_reason == "error" or unknown or response.state != "complete":
        cause = "The reply was unfinished"
    else:
        return None
    why = f"The provider's finish reason was {stated}." if stated else "It came without a finish reason."
    return Ending(Outcome.FAILED, f"{cause}. {why}", cause)


def cut_prompt(sent: Sequence[ModelMessage], counted: int) -> Ending | None:
    """Returns a failure if the server counted fewer tokens than the prompt must have.

    Ollama cuts a prompt down to its context length, and says so nowhere else.
    """
    if counted < SMALLEST_CONTEXT:
        return None
    text = "\n".join(texts(sent))
    at_a_limit = 1 in (counted.bit_count(), (counted + 1).bit_count())  # such as 4,096 or 4,095
    if counted >= (len(text.encode(errors="replace")) / 4 if at_a_limit else 0.8 * len(PIECE.findall(text))):
        return None
    cause = "The prompt is longer than the model's context length"
    reason = (
        f"{cause}: the server read only {counted:,} tokens of its {len(text):,} characters. Raise the "
        "server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH), or give each order less to read."
    )
    return Ending(Outcome.FAILED, reason, cause)


def texts(messages: Sequence[ModelMessage]) -> Iterator[str]:
    for part in (part for message in messages if message.kind == "request" for part in message.parts):
        content = getattr(part, "content", "")
        pieces = content if isinstance(content, list) else [content]
        yield from (piece for piece in pieces if isinstance(piece, str))
