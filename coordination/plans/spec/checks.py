"""The keys of a check."""

from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from coordination.plans.errors import Mistake
from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec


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
