"""The keys of an agent."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from coordination.plans.errors import Mistake
from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec

DEFAULT_QUEUE = "default"  # of an agent that names none
TARIFF = {"command", "preset", "model", "base_url", "settings", "args", "env", "tools", "as_text", "prices"}

Form = Literal["html", "pdf"]
Forms = Annotated[list[Form], v.one_or_more_of(Form)]


class Prices(Spec):
    """US dollars per million tokens."""

    input: v.Dollars
    output: v.Dollars


class ModelSettings(Spec):
    """What a model API is sent with each request."""

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: int | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """How long the model thinks before it answers."""
    max_tokens: v.Count | None = None
    """The most tokens in one reply."""
    extra_body: dict[str, JsonValue] | None = None
    """More keys for the request's body, under the provider's own names."""


class AgentSpec(Spec):
    """What does the work: a command, a preset (with or without a model), or a model."""

    command: v.Filled | None = None
    """A shell command. It gets the brief on standard input."""
    preset: Literal["claude", "codex", "gemini", "opencode"] | None = None
    """An agent CLI."""
    model: v.Filled | None = None
    """The preset's model or, alone, a model API as PROVIDER:NAME."""
    base_url: v.Filled | None = None
    """Another address for the model API."""
    settings: ModelSettings | None = None
    args: v.Texts = []
    """Extra arguments for the preset's program."""
    instructions: v.Text = ""
    """The agent's role, given in every brief."""
    tools: v.FilledTexts | None = None
    """The only tools that it may call."""
    as_text: Forms | None = None
    """Kinds of input that a model gets as text, and not as they are."""
    slots: v.Slots | None = None
    """This agent's attempts at once."""
    requests_per_minute: v.Count | None = None
    """Over all workers. Each run of a command counts as one request."""
    tokens_per_minute: v.Count | None = None
    """For a model API: input and output, over all workers."""
    queue: v.Name | None = None
    """Only workers that serve this queue run the agent."""
    max_cost: v.Dollars | None = None
    """US dollars for one attempt."""
    max_tokens: v.Count | None = None
    """A limit on the model's tokens."""
    secrets: v.EnvNames = []
    """Environment variables that are passed on by name, and never stored."""
    env: dict[v.EnvName, v.Text] = {}
    """Environment variables for this agent."""
    writable: v.FilledTexts = []
    """Paths outside the workbench that it may write."""
    prices: Prices | None = None

    @property
    def kind(self) -> Literal["command", "preset", "model"]:
        return "command" if self.command else "preset" if self.preset else "model"

    @property
    def only_replies(self) -> bool:
        """Whether it is a model without tools, whose reply becomes one file."""
        return self.kind == "model" and self.tools == []

    @property
    def is_free(self) -> bool:
        """Whether the plan prices its tokens at nothing."""
        return self.prices is not None and self.prices.input == self.prices.output == 0

    @property
    def is_paced(self) -> bool:
        return bool(self.requests_per_minute or self.tokens_per_minute)

    @property
    def tariff(self) -> object:
        """The settings that decide what an attempt costs. Agents that share them cost the same."""
        return self.model_dump(include=TARIFF)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if not (self.command or self.preset or self.model):
            raise Mistake("An agent needs one of command, preset or model.")
        if self.command:
            self.refuse(["preset", "model", "base_url"], "does not go with command")
        if not self.preset:
            self.refuse(["args"], "is only for a preset")
        if self.kind != "model":
            self.refuse(["as_text"], "is only for a model's API")
            self.refuse(["settings"], "is only for a model API")
            self.refuse(["tokens_per_minute"], "is only for a model API. Limit this agent's slots instead")
        if self.preset:
            self.refuse(["requests_per_minute"], "cannot hold a CLI, which sends its own. Limit its slots")
        if self.kind == "model" and not re.fullmatch(r"[^:\s]+:.+", self.model or ""):
            raise Mistake("Name the provider too, as in 'openai:NAME', or add a preset.", "model")
        if self.base_url and not re.match(r"https?://\S+$", self.base_url):
            raise Mistake("This must be an address that starts with http:// or https://.", "base_url")
        return self
