"""Works out which API a `model` names, and with which key."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coordination.errors import Refused
from coordination.plans.spec import AgentSpec

RESTART = "A key is read at the start: stop `wavecard run` or the worker, set it, and start that again."


@dataclass(frozen=True)
class Provider:
    key: str  # a variable's name
    url: str  # a variable's name
    default_url: str
    starter: str  # the model that `wavecard init` offers


PROVIDERS = {
    "anthropic": Provider(
        "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "claude-sonnet-5-5"
    ),
    "openai": Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "gpt-6.1-terra"),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    url: str
    key: str = field(repr=False)

    @property
    def takes_pdf(self) -> bool:
        """Whether it takes a PDF as it is. Most servers that imitate OpenAI's API do not."""
        return self.provider == "anthropic" or self.url == PROVIDERS[self.provider].default_url

    @property
    def sign_in(self) -> str:
        return f"Set {PROVIDERS[self.provider].key} to a valid key. {RESTART}"


def split(spec: AgentSpec) -> tuple[str, str]:
    provider, _, model = (spec.model or "").partition(":")
    return provider, model


def starter(name: str, url: str | None) -> str:
    """Returns the model to offer at this address, or "".

    Elsewhere than at OpenAI, `openai` speaks Chat Completions, over which its starter takes no tools.
    """
    provider = PROVIDERS[name]
    return "" if name == "openai" and url and url != provider.default_url else provider.starter


def endpoint(spec: AgentSpec, env: Mapping[str, str]) -> Endpoint:
    name, model = split(spec)
    if name not in PROVIDERS or not model:
        raise Refused(
            f"The model {spec.model!r} names no provider that Wavecard knows. Write anthropic:NAME or "
            "openai:NAME, with a base_url for any other OpenAI-compatible server."
        )
    provider = PROVIDERS[name]
    url, key = spec.base_url or env.get(provider.url), env.get(provider.key, "").strip()
    if url and not url.startswith(("http://", "https://")):
        raise Refused(f"The address {url!r} is not a URL. Start it with http:// or https://.")
    if not (key or url):
        raise Refused(f"{provider.key} is not set. {RESTART}")
    if not (key.isascii() and key.isprintable()):
        raise Refused(f"{provider.key} holds characters that no key has. Set it again.")
    # A local server needs no key, but without one the SDKs would take the worker's own.
    return Endpoint(name, model, url or provider.default_url, key or "none")
