"""The commands that let a person's own coding agent use Wavecard."""

import math
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from django.db.models import Q
from django.utils import timezone
from typer import Argument, Option

from coordination.actions.steering import find_job
from coordination.db import database
from coordination.errors import BadInput
from coordination.models import Job
from dashboard.cli.foreground import embedded_worker, signals
from dashboard.cli.options import JobName
from dashboard.cli.terminal import say

LINGER = timedelta(hours=1)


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


def attend(name: JobName) -> None:
    """Be a job's worker and dashboard until it has been over for an hour. The operator's tools start this."""
    from dashboard.server import Dashboard

    job = find_job(name)
    with signals() as interrupted, Dashboard(None), embedded_worker(job.pk):
        database.release()
        while not interrupted.wait(LINGER.total_seconds()):
            wanted = Q(finished_at=None, cancelled=False) | Q(changed_at__gt=timezone.now() - LINGER)
            if not Job.objects.filter(wanted, pk=job.pk).exists():
                break
