"""The keys of a plan's `setup`."""

from pydantic import field_validator

from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec
from coordination.rules import gitignore
from coordination.rules.text import quote


class SetupSpec(Spec):
    """Installs dependencies once on each machine, and again when the command or a lock file changes."""

    run: v.Filled
    """A shell command, such as npm ci. It runs in a copy of the source."""
    keep: v.FilledTexts = []
    """What agents and checks get of all that it made, such as node_modules. Patterns, as in .gitignore."""

    @field_validator("keep")
    @classmethod
    def _lie_in_the_source(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            names = pattern.split("/")
            if names[0] == "~" or {"..", ".git"} & {*names} or not gitignore.parse(pattern.strip(".")):
                raise ValueError(f"{quote(pattern)} cannot be kept. Name a folder such as node_modules.")
        return [pattern.removeprefix(".") if pattern.startswith("./") else pattern for pattern in patterns]
