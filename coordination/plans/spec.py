"""The keys of a plan file. Their docstrings are the descriptions in docs/plan.schema.json."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_serializer,
    field_validator,
    model_validator,
)

from coordination.plans.errors import Mistake
from coordination.plans.keys import values as v
from coordination.plans.keys.base import Spec
from coordination.plans.keys.each import EachSpec
from coordination.plans.keys.team import ImproveSpec, RecordSpec
from coordination.rules.words import some, suggest


class Prices(Spec):
    """US dollars per million tokens."""

    input: v.Dollars
    output: v.Dollars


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
    args: v.Texts = []
    """Extra arguments for the preset's program."""
    instructions: v.Text = ""
    """The agent's role, given in every brief."""
    tools: v.FilledTexts | None = None
    """The only tools that it may call."""
    slots: v.Slots | None = None
    """This agent's attempts at once."""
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

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if not (self.command or self.preset or self.model):
            raise Mistake("An agent needs one of command, preset or model.")
        if self.command:
            self.refuse(["preset", "model", "base_url"], "does not go with command")
        if not self.preset:
            self.refuse(["args"], "is only for a preset")
        if self.kind == "model" and not re.fullmatch(r"[^:\s]+:.+", self.model or ""):
            raise Mistake("Name the provider too, as in 'openai:NAME', or add a preset.", "model")
        if self.base_url and not re.match(r"https?://\S+$", self.base_url):
            raise Mistake("This must be an address that starts with http:// or https://.", "base_url")
        return self


class Words(Spec):
    """Bounds on the number of words."""

    min: v.CountOrZero | None = None
    max: v.CountOrZero | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None:
            raise Mistake("Give min, max or both.")
        if self.max is not None and (self.min or 0) > self.max:
            raise Mistake("min is more than max.")
        return self


class CheckSpec(Spec):
    """One test of an output: exactly one of run, schema, contains, absent, matches and words."""

    run: v.Filled | None = None
    """A shell command. Exit 0 passes; otherwise its output is the reason."""
    schema_: v.Schema | None = Field(None, alias="schema")
    """A JSON Schema: a file's path, or the schema itself."""
    contains: v.FilledTexts | None = Field(None, min_length=1)
    """Texts that must all appear."""
    absent: v.FilledTexts | None = Field(None, min_length=1)
    """Texts that must not appear."""
    matches: v.Text | None = Field(None, min_length=1)
    """A regular expression that must be found."""
    words: Words | None = None
    file: v.Filled | None = None
    """The path or glob to test. By default, every file of the output."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.one_of(["run", "schema_", "contains", "absent", "matches", "words"], "A check")
        return self


Checks = Annotated[
    list[CheckSpec], BeforeValidator(v.one_or_more.func, json_schema_input_type=list[CheckSpec] | CheckSpec)
]


class SampleSpec(Spec):
    """How many outputs of a batch are read closely, and by whom."""

    one_in: v.Count = 20
    """One output in this many is read."""
    min: v.CountOrZero = 3
    """At least this many."""
    max: v.CountOrZero = 30
    """At most this many."""
    seed: v.Filled | None = None
    """Decides which ones. By default, a digest of the plan as first submitted."""
    reviewer: v.Name | None = None
    """An agent that reads the sample first."""
    ask: v.Text = ""
    """What the reader should look for."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min > self.max:  # a bound that was given moves the default of the other
            if "min" not in self.model_fields_set:
                self.min = self.max
            elif "max" not in self.model_fields_set:
                self.max = self.min
            else:
                raise Mistake("min is more than max.")
        return self


class ReviewSpec(Spec):
    """A second agent that reads every output that passed the checker."""

    agent: v.Name
    ask: v.Text = ""
    """What it should look for."""


class SourceSpec(Spec):
    """The files that the job starts from. Paths are relative to the plan's folder."""

    path: v.Filled | None = None
    """A folder, as it is now."""
    exclude: v.FilledTexts = []
    """Files, folders and globs to leave out, and to hide from agents."""
    git: v.Filled | None = None
    """A folder of a git repository, as committed."""
    ref: v.Filled = "HEAD"
    """The branch, tag or commit."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.git:
            self.refuse(["path"], "does not go with git")
        else:
            self.refuse(["ref"], "is only for a git source")
        return self


# The tags show in the locations of pydantic's errors, where "[" marks what is not a key.
Variable = Annotated[
    Annotated[v.Texts, Field(min_length=1), Tag("[list]")] | Annotated[EachSpec, Tag("[mapping]")],
    Discriminator(lambda value: "[mapping]" if isinstance(value, dict | EachSpec) else "[list]"),
]


class StepSpec(Spec):
    """One order, or one for each combination of its variables."""

    id: v.Name
    """Starts the id of each of its orders."""
    agent: v.Name | None = None
    """May be left out when the plan has one agent."""
    task: v.Filled
    """What to do. {{ }} holds an expression over the step's variables."""
    needs: v.FilledTexts = []
    """Steps, or single orders, that must be approved first."""
    each: dict[v.VariableName, Variable] = {}
    """Variables, multiplied."""
    reads: v.FilledTexts = []
    """The inputs that matter: paths, folders and globs."""
    writes: v.FilledTexts = []
    """The cell: the only paths that an order may change."""
    checks: Checks = []
    """What counts as done."""
    attempts: v.Attempts | None = None
    """Overrides the plan's."""
    timeout: v.Seconds | None = None
    """Overrides the plan's."""
    pilot: v.Count | None = None
    """This many orders run first, and the rest wait for a yes."""
    allow_unchanged: bool = False
    """An empty output is fine, and writes may be left out."""
    confirm: bool = False
    """The step acts on the outside world: it gets one attempt per yes."""
    review: ReviewSpec | None = None
    context: Literal["outputs", "relay"] = "outputs"
    """With relay, a brief also holds the work logs of the orders that it needs."""
    improve: ImproveSpec | None = None

    @field_serializer("each", mode="wrap")
    def _keep_order(self, each: object, serialize: Any) -> list[dict[str, Any]]:
        # The variables' order makes the orders' ids, and PostgreSQL sorts the keys of a JSON object.
        return [{name: variable} for name, variable in serialize(each).items()]

    @field_validator("each", mode="before")
    @classmethod
    def _restore_order(cls, each: object) -> object:
        if isinstance(each, list) and all(isinstance(entry, dict) and len(entry) == 1 for entry in each):
            merged = {name: variable for entry in each for name, variable in entry.items()}
            return merged if len(merged) == len(each) else each
        return each

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.writes and not self.allow_unchanged:
            raise Mistake("Say what the step writes or, if it need not write, set allow_unchanged: true.")
        if self.improve:
            self.refuse(["confirm"], "does not go with improve, which runs many times")
        if len({name.upper() for name in self.each}) < len(self.each):
            raise Mistake("Two variables differ only in letter case.", "each")
        return self


class Plan(Spec):
    """A Wavecard plan."""

    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    name: v.Name | None = None
    """The job's name. By default, the file's stem."""
    source: SourceSpec = SourceSpec()
    slots: v.Slots = 4
    """Attempts at once in this job."""
    attempts: v.Attempts = 3
    """Attempts for each order."""
    timeout: v.Seconds = 1800
    """For each attempt."""
    budget: v.Dollars | None = None
    """US dollars for the whole job."""
    approve: Literal["ask", "auto"] = "ask"
    """With auto, a clean batch is accepted without a person."""
    sample: SampleSpec = SampleSpec()
    env: dict[v.EnvName, v.Text] = {}
    """Environment variables for agents and checks."""
    venv: v.Filled | None = None
    """A virtual environment to put on PATH."""
    ignore: v.FilledTexts = []
    """Patterns, as in .gitignore, for caches that an attempt may leave outside its cell."""
    wave_checks: Checks = []
    """Run on a wave's combined result before its card."""
    notify: v.FilledTexts = []
    """Where to announce a card."""
    records: dict[v.Name, RecordSpec] = {}
    """Versioned documents that the job's agents share."""
    mounts: dict[v.EnvName, v.Filled] = {}
    """Outside folders that agents may read, by name."""
    skills: v.FilledTexts = []
    """Manuals that agents open on demand: Markdown files, or folders of them."""
    lessons: v.FilledTexts = []
    """The topics whose lessons from earlier jobs go into every brief."""
    agents: dict[v.Name, AgentSpec] = Field(min_length=1)
    steps: list[StepSpec] = Field(min_length=1)

    @field_validator("source", mode="before", json_schema_input_type=str | SourceSpec)
    @classmethod
    def _from_a_folder(cls, source: object) -> object:
        return {"path": source} if isinstance(source, str) else source

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        self._check_agent(self.sample.reviewer, "sample", "reviewer")
        for name, record in self.records.items():
            for field, writers in record.writers.items():
                for writer in writers:
                    self._check_agent(writer, "records", name, "writers", field)
        seen = set()
        for position, step in enumerate(self.steps):
            if step.id in seen:
                raise Mistake(f"An earlier step has the id {step.id!r} too.", "steps", position, "id")
            seen.add(step.id)
            if not step.agent and len(self.agents) > 1:
                raise Mistake(f"Name the step's agent: one of {some(self.agents, 8)}.", "steps", position)
            step.agent = step.agent or next(iter(self.agents))
            self._check_agent(step.agent, "steps", position, "agent")
            self._check_agent(
                step.review.agent if step.review else None, "steps", position, "review", "agent"
            )
        return self

    def _check_agent(self, name: str | None, *location: str | int) -> None:
        if name and name not in self.agents:
            hint = suggest(name, self.agents) or f" The plan has {some(self.agents, 8)}."
            raise Mistake(f"There is no agent {name!r}.{hint}", *location)
