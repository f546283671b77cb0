"""The keys of a step."""

from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    Tag,
    field_serializer,
    field_validator,
    model_validator,
)

from coordination.plans.errors import Mistake
from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec
from coordination.plans.spec.checks import Checks
from coordination.plans.spec.each import EachSpec
from coordination.plans.spec.team import ImproveSpec
from coordination.rules.alternatives import ORIGINAL

MOST_ALTERNATIVES = 6  # so that they fit on a card


class ReviewSpec(Spec):
    """A second agent that reads every output that passed the checker."""

    agent: v.Name
    ask: v.Text = ""
    """What it should look for."""


class AlternativeSpec(Spec):
    """Another way to do a step. What it leaves out is as the step has it."""

    agents: v.Names | None = Field(None, alias="agent")
    """In place of the step's."""
    task: v.Filled | None = None
    """In place of the step's."""


# The tags show in the locations of pydantic's errors, where "[" marks what is not a key.
Variable = Annotated[
    Annotated[v.Texts, Field(min_length=1), Tag("[list]")] | Annotated[EachSpec, Tag("[mapping]")],
    Discriminator(lambda value: "[mapping]" if isinstance(value, dict | EachSpec) else "[list]"),
]


class StepSpec(Spec):
    """One order, or one for each combination of its variables."""

    id: v.Name
    """Starts the id of each of its orders."""
    agents: v.Names = Field([], alias="agent")
    """Who does it. With a list, each failed attempt goes to the next. Needless if the plan has one agent."""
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
    compare: dict[v.Name, AlternativeSpec] | None = None
    """Alternatives by name. The pilot runs under each, and the rest under the one that you pick."""
    allow_unchanged: bool = False
    """An empty output is fine, and writes may be left out."""
    confirm: bool = False
    """The step acts on the outside world: it gets one attempt per yes."""
    review: ReviewSpec | None = None
    context: Literal["outputs", "relay"] = "outputs"
    """With relay, a brief also holds the work logs of the orders that it needs."""
    improve: ImproveSpec | None = None

    @property
    def agent(self) -> str | None:
        """The agent of an order's first attempt."""
        return self.agents[0] if self.agents else None

    def alternatives(self) -> dict[str, Self]:
        """Returns the step as each alternative would have it. The first is the step as it is written."""
        if not self.compare:
            return {}
        own = self.model_copy(update={"compare": None})
        named = {
            name: own.model_copy(update={"agents": each.agents or own.agents, "task": each.task or own.task})
            for name, each in sorted(self.compare.items())
        }
        return {next((name for name in named if named[name] == own), ORIGINAL): own} | named

    def check_alternatives(self, *location: str | int) -> None:
        """Refuses alternatives that cannot be told apart. The step must have its agent by now."""
        ways = {name: (each.task, each.agents) for name, each in self.alternatives().items()}
        if ORIGINAL in ways and ways[ORIGINAL] != (self.task, self.agents):
            cause = f"{ORIGINAL!r} names the step as it is written. Give this alternative another name."
            raise Mistake(cause, *location, ORIGINAL)
        if len(ways) < 2:
            raise Mistake("Nothing is compared: give an alternative another task or agent.", *location)
        if len(ways) > MOST_ALTERNATIVES:
            cause = f"At most {MOST_ALTERNATIVES} can be compared, counting the step as it is written."
            raise Mistake(cause, *location)
        for one, other in combinations(ways, 2):
            if ways[one] == ways[other]:
                raise Mistake(f"This has the same task and agent as {one!r}.", *location, other)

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

    @field_validator("compare", mode="before")
    @classmethod
    def _fill_blanks(cls, compare: object) -> object:
        """Takes a name without a value for the step as it is written."""
        if isinstance(compare, list):
            raise ValueError("Give each alternative a name, as in compare: {big: {agent: strong}}.")
        return {name: each or {} for name, each in compare.items()} if isinstance(compare, dict) else compare

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.writes and not self.allow_unchanged:
            raise Mistake("Say what the step writes or, if it need not write, set allow_unchanged: true.")
        if self.improve:
            self.refuse(["confirm"], "does not go with improve, which runs many times")
        if self.agents[1:]:
            self.refuse(["confirm", "improve"], "does not go with a list of agents")
        if self.compare is not None:
            self.refuse(["confirm", "improve"], "does not go with compare")
            if not self.pilot:
                raise Mistake("Say how many orders to compare them on, as in pilot: 5.", "compare")
        if len({name.upper() for name in self.each}) < len(self.each):
            raise Mistake("Two variables differ only in letter case.", "each")
        return self
