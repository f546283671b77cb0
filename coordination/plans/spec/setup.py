"""The keys of a plan's `setup`."""

from collections.abc import Sequence

from pydantic import field_validator

from coordination.plans.spec import values as v
from coordination.plans.spec.base import Spec
from coordination.plans.spec.sandbox import Hosts, flow, refusal
from coordination.rules import gitignore
from coordination.rules.text import quote


class SetupSpec(Spec):
    """Installs dependencies once on each machine, and again when the command or a lock file changes."""

    run: v.Filled
    """A shell command, such as npm ci. It runs in a copy of the source."""
    keep: v.FilledTexts = []
    """What agents and checks get of all that it made, such as node_modules. Patterns, as in .gitignore."""
    hosts: Hosts | None = None
    """Hosts that it alone may reach in a strict sandbox, such as registry.npmjs.org."""

    def refusal(self, refused: Sequence[str]) -> str:
        """Returns a sentence that names the refused hosts, and the plan's line that would allow them."""
        return refusal(refused, f"under `setup` in the plan: hosts: {flow([*(self.hosts or ()), *refused])}")

    @field_validator("keep")
    @classmethod
    def _lie_in_the_source(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            names = pattern.split("/")
            if names[0] == "~" or {"..", ".git"} & {*names} or not gitignore.parse(pattern.strip(".")):
                raise ValueError(f"{quote(pattern)} cannot be kept. Name a folder such as node_modules.")
        return [pattern.removeprefix(".") if pattern.startswith("./") else pattern for pattern in patterns]
