"""The commands that let a person's own coding agent use Wavecard."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coordination.errors import BadInput
from dashboard.cli.terminal import say


def mcp(
    operator: Annotated[
        bool, Option("--operator", help="Serve the tools that start and follow jobs.")
    ] = False,
    max_budget: Annotated[float, Option(metavar="DOLLARS", help="The most that it may give a job.")] = 10,
) -> None:
    """Serve tools over MCP: an attempt's or, with --operator, those for your own coding agent."""
    from dashboard.operator.mcp import serve

    if not operator:  # `main` has run the bare command
        raise BadInput("--max-budget goes with --operator.")
    if not 0 <= max_budget < math.inf:
        raise BadInput("--max-budget takes a sum of US dollars, such as 25.")
    serve(max_budget)


def install_skill(
    project: Annotated[Path, Argument(metavar="[FOLDER]", exists=True, file_okay=False)] = Path(),
    yes: Annotated[bool, Option("--yes", help="Replace a skill that differs.")] = False,
) -> None:
    """Teach the coding agents of a project to write plans."""
    from dashboard.operator import skill

    for path in skill.install(project, replace=yes):
        say(f"Wrote {path}.")
    say("To give your agent the tools, run the line for it:")
    say("claude mcp add wavecard -- wavecard mcp --operator", 2)
    say("codex mcp add wavecard -- wavecard mcp --operator", 2)
