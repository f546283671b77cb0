"""The commands of a newcomer's first ten minutes."""

import os
import sys
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from django.conf import settings
from typer import Argument, Exit, Option

from coordination.errors import BadInput, Refused
from coordination.models import Job
from coordination.queries.job_names import free_job_name
from coordination.rules.text import counted, dollars, storable
from dashboard.accounts.links import owner_name
from dashboard.cli.foreground import run_in_foreground, signals
from dashboard.cli.options import Json, NoBrowser, Port, UntilIdle
from dashboard.cli.reach import warn_of_system
from dashboard.cli.submitting import prepared, submitted
from dashboard.cli.terminal import INTERRUPTED, command, complain, say, say_json, say_table, warn
from dashboard.onboarding import files

if TYPE_CHECKING:
    from coordination.actions.prepare_plan import Submission
    from coordination.plans.spec import AgentSpec

Output = Annotated[Path, Option(metavar="FILE", help="The plan file to write. It is never overwritten.")]
AgentName = Annotated[
    str | None, Option("--agent", metavar="NAME", help="claude, codex, gemini, opencode, or PROVIDER:MODEL.")
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="Another address for the agent's model API.")]

DRAFTING_BUDGET = 5  # US dollars
PLAN = Path("plan.yaml")
SCRIPT = "script"
HEADINGS = {"system": "System", "agent": "Agents", "key": "Keys", "plan": "The plan"}


def demo(port: Port = None, no_browser: NoBrowser = False, until_idle: UntilIdle = False) -> None:
    """Run a bundled job, and open the dashboard. It needs no key."""
    from dashboard.demo import NAME, copy_demo

    demos = (settings.WAVECARD_HOME / "demo").resolve()
    going = Job.objects.filter(origin__startswith=f"{demos}/", finished_at=None, cancelled=False).last()
    name = going.name if going else free_job_name(NAME)
    path = copy_demo(demos / name)
    say(
        f"{'Resuming the' if going else 'The'} demo: scripts, standing in for AI agents, write a handbook of "
        "your Python's standard library.\n"
        "It needs no key and costs nothing. Open the dashboard, and answer the card of each wave.\n"
        f"Its plan, with the scripts beside it: {path}\n"
    )
    job = submitted(prepared(path, name), agreed=False, keep=[])
    raise Exit(
        run_in_foreground(job, port, until_idle=until_idle, browser=not no_browser, stay=not until_idle)
    )


def init(agent: AgentName = None, base_url: BaseUrl = None, output: Output = PLAN) -> None:
    """Write a starter plan. Its agent is a script that spends nothing, unless you choose another."""
    from dashboard.onboarding import choosing
    from dashboard.onboarding.starter import starter_plan

    if files.is_json(output):
        raise BadInput("The starter plan is YAML, with comments. Give it a name that ends in .yaml.")
    files.check_free(output)
    found = choosing.found()
    if agent is None and base_url is None and found and sys.stdin.isatty() and sys.stdout.isatty():
        agent = _ask(found)
    spec = choosing.chosen(None if agent == SCRIPT else agent, base_url)
    files.write_new(output, starter_plan(output.parent.resolve(), spec, found))

    if spec:
        say(f"Wrote {output}, for the agent {choosing.as_yaml(spec)}.")
        _warn_of(spec)
    else:
        say(f"Wrote {output}. Its agent is a script, which needs no key and spends nothing.")
        if found:
            say(f"Found here: {', '.join(found)}. The plan's comments say how to use one.")
        else:
            say(f"{choosing.why_none_found()} To see what would work: {command('doctor')}")
    say(f"To run it: {command('run', output)}")


def _ask(found: dict[str, "AgentSpec"]) -> str:
    from dashboard.onboarding.choosing import as_yaml

    choices = {SCRIPT: "needs no key and spends nothing"} | {name: as_yaml(found[name]) for name in found}
    numbered = {str(number): name for number, name in enumerate(choices, 1)}
    say_table([(number, name, choices[name]) for number, name in numbered.items()], 2)
    while True:
        typed = input("Which agent should do the work? [1] ").strip() or SCRIPT
        if (name := numbered.get(typed, typed)) in choices:
            return name
        say(f"Type a number from 1 to {len(choices)}.")


def _warn_of(spec: "AgentSpec") -> None:
    from workers import agents

    if problem := agents.problem(spec, os.environ):
        warn(problem)


def doctor(
    plan: Annotated[Path | None, Argument(metavar="[PLAN]", help="Also vet what this plan needs.")] = None,
    as_json: Json = False,
) -> None:
    """Say which agents, keys and sandbox work here. It calls no model."""
    from coordination.plans.reading import read_plan
    from dashboard.onboarding.doctor import State, examine

    findings = examine(read_plan(plan) if plan else None)
    broken = [finding.name for finding in findings if finding.state == State.BROKEN]
    if as_json:
        say_json({"ok": not broken, "findings": [asdict(finding) for finding in findings]})
    else:
        for topic, group in groupby(findings, key=lambda finding: finding.topic):
            say(HEADINGS[topic])
            say_table([(finding.name, finding.state, finding.detail) for finding in group], 2)
        say(f"\nBroken: {', '.join(dict.fromkeys(broken))}." if broken else "\nNothing is broken.")
    raise Exit(1 if broken else 0)


def plan(
    goal: Annotated[str, Argument(metavar="GOAL", help="What you want done with this folder's files.")],
    agent: AgentName = None,
    base_url: BaseUrl = None,
    shell: Annotated[str | None, Option("--command", help="A shell command to draft it instead.")] = None,
    output: Output = PLAN,
    budget: Annotated[
        float | None,
        Option(metavar="DOLLARS", help=f"The most to spend on drafting. Default: {DRAFTING_BUDGET}."),
    ] = None,
) -> None:
    """Have an agent look at this folder and draft a plan. Nothing of the plan is run."""
    from dashboard.cli.previews import say_preview
    from dashboard.onboarding import choosing, drafting

    if not (goal := storable(goal).strip()):
        raise BadInput('Say what you want done, as in: wavecard plan "Translate docs/ into German"')
    files.check_free(output)
    found = list(choosing.found().values())
    drafter = _drafter(choosing.chosen(agent, base_url, shell), found)
    budget = _budget(drafter, budget)
    submission = drafting.prepare(
        goal, drafter, found if drafter.command else [drafter, *found], output, budget
    )
    warn(*submission.warnings)
    source = counted(len(submission.source.tree), "file")
    say(f"Drafting with {choosing.as_yaml(drafter)}, on a copy of this folder's {source}.")
    say(f"The budget is {dollars(budget)}." if budget else "Its price is not known, so there is no budget.")

    job = _draft(submission)
    try:
        files.write_new(output, drafting.drafted(job, output))
    except OSError as error:
        rescue = command("export", job, "DIR")
        raise Refused(f"{output}: {error.strerror}. To get the draft: {rescue}") from error
    say(f"Wrote {output}. {_cost(job)}\n")
    say_preview(prepared(output, None), briefs=False)
    say(f"\nNothing has run. Read the plan first, above all its commands. Then: {command('run', output)}")


def _drafter(chosen: "AgentSpec | None", found: list["AgentSpec"]) -> "AgentSpec":
    from dashboard.onboarding.choosing import why_none_found
    from workers import agents

    if (spec := chosen or next(iter(found), None)) is None:
        raise Refused(
            f"{why_none_found()} `wavecard doctor` says what is missing, and "
            "`wavecard init` writes a starter plan without one."
        )
    if not spec.command and (problem := agents.problem(spec, os.environ)):
        raise Refused(problem)
    return spec


def _budget(drafter: "AgentSpec", asked: float | None) -> float | None:
    from workers import agents

    if asked is not None and not 0.01 <= asked <= 1_000_000:
        raise BadInput("--budget takes a sum of US dollars from 0.01 to 1,000,000.")
    if agents.priced(drafter):
        return asked or DRAFTING_BUDGET
    if asked:
        raise BadInput(
            "A budget cannot hold while this agent's price is unknown. Choose another with --agent."
        )
    return None


def _draft(submission: "Submission") -> Job:
    from dashboard.onboarding import drafting
    from workers.embedded import running_worker

    with signals() as interrupted:
        job = submitted(submission, agreed=False, keep=[])
        try:
            with running_worker(1, job.pk) as worker:
                warn_of_system(worker.workdir.sandboxed)
                drafting.wait(job, interrupted, say)
        finally:
            why_not = drafting.close(job, owner_name())
    if why_not:
        complain(
            f"No plan was written. {why_not}\n{_cost(job)} Its log: {command('show', job, drafting.ORDER)}"
        )
        raise Exit(INTERRUPTED if interrupted.is_set() else 1)
    return job


def _cost(job: Job) -> str:
    job.refresh_from_db()
    if not job.unpriced:
        return f"Drafting cost {dollars(job.spent)}."
    return f"Drafting cost {dollars(job.spent)} or more." if job.spent else "What drafting cost is unknown."
