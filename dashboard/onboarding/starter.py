"""Builds the plan that `wavecard init` writes."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from string import Template

from coordination.plans.spec import AgentSpec
from coordination.plans.spec.values import name_from
from dashboard.onboarding.choosing import as_yaml, named, scalar
from workers import agents

SCRIPT = """\
# A script stands in for an agent: it needs no key and spends nothing.
writer:
  command: echo "A script wrote this for the order $WAVECARD_ORDER." > "$WAVECARD_OUTPUT"\
"""
BUDGET = "budget: 2.00  # US dollars for the whole job"


def starter_plan(folder: Path, agent: AgentSpec | None, found: Mapping[str, AgentSpec]) -> str:
    """Returns the starter plan's text. Without an agent, a script does the work."""
    lines = [f"writer: {as_yaml(agent)}" if agent else SCRIPT]
    if others := [spec for spec in found.values() if spec != agent]:
        lines.append("# Found on this machine. To use one, put it in place of the writer above:")
    elif not agent:
        lines.append(
            "# For a real agent, put one such as these in its place. `wavecard doctor` says which work."
        )
        others = [named("claude"), named("openai:MODEL", "http://localhost:8080/v1")]
    lines += [f"# writer: {as_yaml(spec)}" for spec in others]
    return Template(Path(__file__).with_name("starter.template").read_text(encoding="utf-8")).substitute(
        name=scalar(name_from(folder.name or "starter")),
        budget=_budget(agent),
        agents=textwrap.indent("\n".join(lines), "  "),
    )


def _budget(agent: AgentSpec | None) -> str:
    if agent is None:
        return f"# {BUDGET}"
    return BUDGET if agents.priced(agent) else f"# {BUDGET}; first give the agent `prices` or `max_cost`"
