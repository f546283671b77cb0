"""An order as a plan gives it, and the digest that fixes it."""

from dataclasses import dataclass
from typing import Any

from coordination.plans.spec import AgentSpec
from coordination.rules.files import canonical, digest

PART_LENGTH = 12


@dataclass(frozen=True)
class Draft:
    id: str
    step: str
    wave: int
    task: str
    variables: dict[str, Any]
    needs: list[str]  # single orders: the step holds the needs on whole steps
    reads: list[str]
    writes: list[str]
    checks: list[dict[str, Any]]
    guarded: list[str]
    pilot: bool
    digest: str
    parts: dict[str, str]


def role(agent: AgentSpec) -> object:
    """What an order's digest covers of an agent: not its name, and not its settings."""
    tools = None if agent.tools is None else sorted(set(agent.tools))
    return [agent.command, agent.preset, agent.model, agent.instructions, tools]


def fingerprint(value: object) -> str:
    return digest(canonical(value))


def seal(texts: dict[str, bytes]) -> tuple[str, dict[str, str]]:
    """An order's digest from the texts of its parts, and a short digest of each."""
    parts = {name: digest(text) for name, text in texts.items()}
    return digest("".join(parts.values()).encode()), {
        name: part[:PART_LENGTH] for name, part in parts.items()
    }
