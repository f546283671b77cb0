"""The keys for agents that work as a team."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec
from coordination.rules import limits
from coordination.rules.files import canonical


def _fits(data: dict[str, Any]) -> dict[str, Any]:
    v.check_json(data)
    if len(canonical(data)) > limits.SHARED_BYTES:
        raise ValueError(f"A record holds at most {limits.SHARED_BYTES // limits.KB} KB.")
    return data


class RecordSpec(Spec):
    """A small, versioned JSON document that agents and people share."""

    data: Annotated[dict[str, Any], AfterValidator(_fits)] = {}
    """Its contents at version 1."""
    writers: dict[v.Text, v.FilledTexts] = {}
    """The agents that may write each field. A field that is not listed is open to all."""


class ImproveSpec(Spec):
    """Lanes of attempts that work against a score."""

    score: v.Filled
    """A command. The last line that it prints is the score."""
    goal: Literal["max", "min"] = "max"
    lanes: Annotated[int, Field(ge=1, le=200)] = 4
    """How many work at once, each in its own way."""
    evaluations: Annotated[int, Field(ge=1, le=10_000)] = 30
    """The total over all lanes."""
    target: float | None = None
    """A score that is good enough to stop at."""
