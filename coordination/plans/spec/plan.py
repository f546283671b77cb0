"""The keys at the top of a plan."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from coordination.plans.errors import Mistake
from coordination.plans.spec import values as v
from coordination.plans.spec.agents import AgentSpec
from coordination.plans.spec.base import Spec
from coordination.plans.spec.checks import Checks
from coordination.plans.spec.sandbox import SandboxSpec
from coordination.plans.spec.setup import SetupSpec
from coordination.plans.spec.steps import StepSpec
from coordination.plans.spec.team import RecordSpec
from coordination.rules.alternatives import trial_step
from coordination.rules.text import counted, some, suggest


class SampleSpec(Spec):
    """How many outputs of a batch are read closely, and by whom."""

    one_in: v.Count = 20
    """One output in this many is read."""
    min: v.CountOrZero = 3
    """At least this many."""
    max: v.CountOrZero = 30
    """At most this many. With a tolerance, the default is 30 divided by that."""
    tolerance: v.Share | None = None
    """The share of bad outputs that is acceptable. The sample is then as large as it takes to show that."""
    seed: v.Filled | None = None
    """Decides which ones. By default, a digest of the plan as first submitted."""
    reviewer: v.Name | None = None
    """An agent that reads the sample first."""
    ask: v.Text = ""
    """What the reader should look for."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.tolerance and "max" not in self.model_fields_set:  # nine times what a clean batch needs
            self.max = round(min(self.max / self.tolerance, 1_000_000_000))
        if self.min > self.max:  # a bound that was given moves the default of the other
            if "min" not in self.model_fields_set:
                self.min = self.max
            elif "max" not in self.model_fields_set:
                self.max = self.min
            else:
                raise Mistake("min is more than max.")
        return self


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
    approve: Literal["ask", "auto", "unflagged"] = "ask"
    """With auto, a clean batch is accepted without a person. With unflagged, all but its flagged outputs."""
    sample: SampleSpec = SampleSpec()
    env: dict[v.EnvName, v.Text] = {}
    """Environment variables for agents and checks."""
    setup: SetupSpec | None = None
    venv: v.Filled | None = None
    """A virtual environment to put on PATH."""
    sandbox: SandboxSpec | None = None
    """With strict, agents and checks read and reach only what they need. A mapping lists more."""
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

    @cached_property
    def all_steps(self) -> list[StepSpec]:
        """Its steps, each followed by a step for every alternative that it compares."""
        steps = []
        for step in self.steps:
            alternatives = step.alternatives().items()
            steps += [step, *(s.model_copy(update={"id": trial_step(step.id, n)}) for n, s in alternatives)]
        return steps

    @field_validator("source", mode="before", json_schema_input_type=str | SourceSpec)
    @classmethod
    def _from_a_folder(cls, source: object) -> object:
        return {"path": source} if isinstance(source, str) else source

    @field_validator("sandbox", mode="before", json_schema_input_type=Literal["strict"] | SandboxSpec | None)
    @classmethod
    def _from_strict(cls, sandbox: object) -> object:
        if not isinstance(sandbox, dict | SandboxSpec) and sandbox != "strict":
            raise Mistake("Write strict, or a mapping with read and hosts. For neither, leave the key out.")
        return {} if sandbox == "strict" else sandbox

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
            self._settle_agents(step, "steps", position)
            self._check_agent(
                step.review.agent if step.review else None, "steps", position, "review", "agent"
            )
        return self

    def _settle_agents(self, step: StepSpec, *location: str | int) -> None:
        """Gives the step its agent if it names none, and checks those that it and its alternatives name."""
        attempts, compared = step.attempts or self.attempts, dict(sorted((step.compare or {}).items()))
        for name, alternative in compared.items():
            self._check_agents(alternative.agents or [], attempts, *location, "compare", name, "agent")
        if not step.agents and compared and all(each.agents for each in compared.values()):
            step.agents = next(iter(compared.values())).agents or []
        if not step.agents and len(self.agents) > 1:
            raise Mistake(f"Name the step's agent: one of {some(self.agents, 8)}.", *location)
        step.agents = step.agents or list(self.agents)
        self._check_agents(step.agents, attempts, *location, "agent")
        if step.compare is not None:
            step.check_alternatives(*location, "compare")

    def _check_agents(self, names: list[str], attempts: int, *location: str | int) -> None:
        for name in names:
            self._check_agent(name, *location)
        if len(names) > attempts:
            cause = f"With {counted(attempts, 'attempt')}, no order would reach {names[attempts]!r}."
            raise Mistake(f"{cause} Set attempts to at least {len(names)}.", *location)

    @property
    def unconfined(self) -> bool:
        """Whether it lacks a strict sandbox, and has an agent with tools or a command to run."""
        checks = [*self.wave_checks, *(check for step in self.steps for check in step.checks)]
        commands = any(check.run for check in checks) or any(step.improve for step in self.steps)
        return self.sandbox is None and (commands or not all(a.only_replies for a in self.agents.values()))

    @property
    def reach(self) -> str:
        """One line on what the plan lets its agents reach."""
        if self.unconfined:
            return "Agents can read your files, ~/.ssh too, and reach any host. `sandbox: strict` stops that."
        if self.sandbox is None:
            return "Its agents have no tools, so they see only what their prompts hold."
        more = some([*self.sandbox.hosts, *self.sandbox.read], 20)
        return f"The sandbox is strict{f', and also allows {more}' if more else ''}."

    @property
    def kept(self) -> list[str]:
        """The patterns of what the set-up keeps, which is no order's work."""
        return self.setup.keep if self.setup else []

    def _check_agent(self, name: str | None, *location: str | int) -> None:
        if name and name not in self.agents:
            hint = suggest(name, self.agents) or f" The plan has {some(self.agents, 8)}."
            raise Mistake(f"There is no agent {name!r}.{hint}", *location)
