"""Works out which API a `model` names, and with which key. It imports no SDK."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal

from coordination.errors import Refused
from coordination.plans.spec import AgentSpec
from coordination.rules.text import suggest

RESTART = "A key is read at the start: stop `wavecard run` or the worker, set it, and start that again."


@dataclass(frozen=True)
class Provider:
    """One of pydantic-ai's providers. Its keys and addresses are given as the names of variables."""

    key: str
    url: str = ""
    other_key: str = ""  # stands in for `key`
    default_url: str = ""  # where pydantic-ai has none, or where it must be known here
    url_argument: str = "base_url"  # of its class; "" if it takes none
    arguments: Mapping[str, str] = field(default_factory=dict)  # others of its class, each with its variable
    needs: Literal["key", "url", "both", "neither"] = "key"  # with neither, its SDK finds the machine's login
    sdk: tuple[str, str] | None = None  # an extra of Wavecard's, and a module that this installs
    marks_cache: bool = False  # it caches only the part of a prompt that a request marks
    starter: str = ""  # the model that `wavecard init` offers

    @property
    def variables(self) -> list[str]:
        return list(filter(None, [self.key, self.other_key, self.url, *self.arguments.values()]))

    def is_named_in(self, env: Mapping[str, str]) -> bool:
        """Returns whether the environment holds its key or its address."""
        return any(map(env.get, (self.key, self.other_key, self.url)))


PROVIDERS = {
    "anthropic": Provider(
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        default_url="https://api.anthropic.com",
        marks_cache=True,
        starter="claude-sonnet-5-5",
    ),
    "openai": Provider(
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        default_url="https://api.openai.com/v1",
        marks_cache=True,
        starter="gpt-6.1-terra",
    ),
    "google": Provider("GOOGLE_API_KEY", other_key="GEMINI_API_KEY", sdk=("google", "google.genai")),
    "google-cloud": Provider(
        "GOOGLE_API_KEY",
        arguments={"project": "GOOGLE_CLOUD_PROJECT", "location": "GOOGLE_CLOUD_LOCATION"},
        needs="neither",
        sdk=("google", "google.genai"),
    ),
    "azure": Provider(
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_ENDPOINT",
        url_argument="azure_endpoint",
        arguments={"api_version": "OPENAI_API_VERSION"},
        needs="both",
        marks_cache=True,
    ),
    "bedrock": Provider(
        "AWS_BEARER_TOKEN_BEDROCK",
        arguments={
            "aws_access_key_id": "AWS_ACCESS_KEY_ID",
            "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
            "aws_session_token": "AWS_SESSION_TOKEN",
            "region_name": "AWS_REGION",
            "profile_name": "AWS_PROFILE",
        },
        needs="neither",
        sdk=("bedrock", "boto3"),
        marks_cache=True,
    ),
    "openrouter": Provider("OPENROUTER_API_KEY", marks_cache=True),
    "ollama": Provider(
        "OLLAMA_API_KEY", "OLLAMA_BASE_URL", default_url="http://localhost:11434/v1", needs="url"
    ),
    "vllm": Provider("VLLM_API_KEY", "VLLM_BASE_URL", needs="url"),
    "litellm": Provider("LITELLM_API_KEY", "LITELLM_BASE_URL", url_argument="api_base", needs="url"),
    "alibaba": Provider("ALIBABA_API_KEY", other_key="DASHSCOPE_API_KEY"),
    "cerebras": Provider("CEREBRAS_API_KEY"),
    "cohere": Provider("CO_API_KEY", "CO_BASE_URL", sdk=("cohere", "cohere")),
    "crusoe": Provider("CRUSOE_API_KEY"),
    "deepseek": Provider("DEEPSEEK_API_KEY"),
    "fireworks": Provider("FIREWORKS_API_KEY"),
    "groq": Provider("GROQ_API_KEY", "GROQ_BASE_URL", sdk=("groq", "groq")),
    "heroku": Provider("HEROKU_INFERENCE_KEY", "HEROKU_INFERENCE_URL"),
    "huggingface": Provider("HF_TOKEN", sdk=("huggingface", "huggingface_hub")),
    "meta": Provider("META_API_KEY"),
    "mistral": Provider("MISTRAL_API_KEY", sdk=("mistral", "mistralai")),
    "moonshotai": Provider("MOONSHOTAI_API_KEY", "MOONSHOTAI_BASE_URL"),
    "nebius": Provider("NEBIUS_API_KEY"),
    "ovhcloud": Provider("OVHCLOUD_API_KEY"),
    "sambanova": Provider("SAMBANOVA_API_KEY", "SAMBANOVA_BASE_URL"),
    "together": Provider("TOGETHER_API_KEY"),
    "vercel": Provider("VERCEL_AI_GATEWAY_API_KEY"),
    "xai": Provider("XAI_API_KEY", url_argument="", sdk=("xai", "xai_sdk")),
    "zai": Provider("ZAI_API_KEY"),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    url: str  # "" is the provider's own
    key: str = field(repr=False)
    arguments: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def takes_pdf(self) -> bool:
        """Whether it takes a PDF as it is. Most servers that imitate OpenAI's API do not."""
        takers = ("anthropic", "openai", "google", "google-cloud", "bedrock")
        return self.provider in takers and not self.is_compatible_server

    @property
    def sign_in(self) -> str:
        provider = PROVIDERS[self.provider]
        login = ", or renew this machine's login" if provider.needs == "neither" else ""
        return f"Set {provider.key} to a valid key{login}. {RESTART}"

    @property
    def is_compatible_server(self) -> bool:
        """Whether `openai` names some other server, of which only Chat Completions can be expected."""
        return self.provider == "openai" and self.url != PROVIDERS["openai"].default_url

    @property
    def marks_cache(self) -> bool:
        return PROVIDERS[self.provider].marks_cache and not self.is_compatible_server


def split(spec: AgentSpec) -> tuple[str, str]:
    provider, _, model = (spec.model or "").partition(":")
    return provider, model


def variables(spec: AgentSpec) -> list[str]:
    """Returns the variables that hold the key and the address of the agent's provider."""
    provider = PROVIDERS.get(split(spec)[0])
    return provider.variables if provider else []


def starter(name: str, url: str | None) -> str:
    """Returns the model to offer at this address, or "".

    Elsewhere than at OpenAI, `openai` speaks Chat Completions, over which its starter takes no tools.
    """
    provider = PROVIDERS[name]
    return "" if name == "openai" and url and url != provider.default_url else provider.starter


def endpoint(spec: AgentSpec, env: Mapping[str, str]) -> Endpoint:
    name, model = split(spec)
    provider = _installed(name)
    url = spec.base_url or env.get(provider.url)
    key = (env.get(provider.key) or env.get(provider.other_key, "")).strip()
    if url and not provider.url_argument:
        raise Refused(f"The provider {name} takes no base_url. Remove it, or write openai:{model}.")
    if url and not url.startswith(("http://", "https://")):
        raise Refused(f"The address {url!r} is not a URL. Start it with http:// or https://.")
    if not key and (provider.needs == "both" or (provider.needs == "key" and not url)):
        raise Refused(f"{provider.key} is not set. {RESTART}")
    if provider.needs in ("url", "both") and not (url or provider.default_url):
        raise Refused(f"{provider.url} is not set. Set it, or give the agent a base_url.")
    if not (key.isascii() and key.isprintable()):
        raise Refused(f"{provider.key} holds characters that no key has. Set it again.")
    if not key and provider.needs != "neither":
        key = "none"  # a local server needs no key, but without one the SDKs would take the worker's own
    given = tuple((argument, env[each]) for argument, each in provider.arguments.items() if env.get(each))
    return Endpoint(name, model, url or provider.default_url, key, given)


def _installed(name: str) -> Provider:
    if name not in PROVIDERS:
        hint = suggest(name, list(PROVIDERS)) or f" There are: {', '.join(sorted(PROVIDERS))}."
        raise Refused(
            f"Wavecard knows no provider {name!r}.{hint} "
            "For any other OpenAI-compatible server, write openai:NAME with a base_url."
        )
    provider = PROVIDERS[name]
    if provider.sdk and not _can_import(provider.sdk[1]):
        extra = f"wavecard[{provider.sdk[0]}]"
        raise Refused(
            f"The provider {name} needs the extra {extra}. Install it with `pip install '{extra}'`, "
            "and start `wavecard run` or the worker again."
        )
    return provider


def _can_import(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # the package that it lies in
        return False
