"""The keys of a check."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from coordination.plans.errors import Mistake
from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec

Part = Literal["code-blocks", "links", "placeholders", "numbers", "headings"]
Lapse = Literal["refusal", "chat", "elision", "loop", "copy"]
Parts = Annotated[list[Part], v.one_or_more_of(Part)]
Lapses = Annotated[list[Lapse], v.one_or_more_of(Lapse)]
Ratio = Annotated[float, Field(ge=0, le=1_000_000)]

COMPARISONS = ["length_ratio", "keeps", "avoids"]  # one check may hold several, which share its input


class Bounds(Spec):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None:
            raise Mistake("Give min, max or both.")
        if self.max is not None and (self.min or 0) > self.max:
            raise Mistake("min is more than max.")
        return self


class Words(Bounds):
    """Bounds on the number of words."""

    min: v.CountOrZero | None = None
    max: v.CountOrZero | None = None


class LengthRatio(Bounds):
    """Bounds on the output's length, divided by its input's."""

    min: Ratio | None = None
    max: Ratio | None = None


class CheckSpec(Spec):
    """One test of an output: one of run, schema, contains, absent, matches and words, or a comparison.

    A comparison holds the output against its input, with any of length_ratio, keeps and avoids.
    """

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
    length_ratio: LengthRatio | None = None
    keeps: Parts | None = Field(None, min_length=1)
    """The parts of the input that the output must still have."""
    avoids: Lapses | None = Field(None, min_length=1)
    """What the output must not be or hold. A copy is the input, left as it was."""
    input: v.Filled | None = None
    """The path or glob to compare with. By default, the order's own input."""
    input_text: v.Text | None = None
    """The text to compare with, such as {{ row.body }}."""
    file: v.Filled | None = None
    """The path or glob to test. By default, every file of the output."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = ["run", "schema_", "contains", "absent", "matches", "words"]
        self.one_of([*kinds, *(self.given(COMPARISONS)[:1] or COMPARISONS)], "A check")
        if not self.compares:
            self.refuse(["input", "input_text"], "goes with length_ratio, keeps or avoids")
        if self.input is not None:
            self.refuse(["input_text"], "does not go with input")
        return self

    @property
    def compares(self) -> bool:
        return bool(self.length_ratio or self.keeps or self.avoids)

    @property
    def needs_input(self) -> bool:
        """Whether it means nothing without an input. A refusal, say, shows in the output alone."""
        return bool(self.length_ratio or self.keeps or "copy" in (self.avoids or ()))


Checks = Annotated[list[CheckSpec], v.one_or_more_of(CheckSpec)]
