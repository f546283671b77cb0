"""The commands that keep, list and remove checks on a job."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from coordination.actions.steering import find_job
from coordination.db import store
from dashboard.cli.options import DryRun, JobName, Json, Yes
from dashboard.cli.submitting import submitted
from dashboard.cli.terminal import say, say_json
from dashboard.cli.wording import warn_without_worker

if TYPE_CHECKING:
    from coordination.actions.prepare_plan import Submission

CheckText = Annotated[
    str,
    Argument(metavar="CHECK", help="As in a plan: 'absent: As an AI', or 'review: Is it all in German?'."),
]


def keep_check(
    name: JobName,
    step: Annotated[str, Argument(metavar="STEP")],
    text: CheckText,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Add a check or a review question to a step. Only the outputs that fail it are redone."""
    from coordination.actions.keeping import with_check
    from coordination.plans.kept_checks import read_check
    from workers.recheck import check_outputs

    job = find_job(name)
    check = read_check(store.plan(job), step, text)
    submission = with_check(job, check, check_outputs)
    if not submission.changes(job):
        say(f"{step} has this check already.")
        return
    _submit(submission, yes, dry_run)
    place = f"in the step {step}" if check.review else f"under the checks of {step}"
    say(f"For the plan's file, {place}:\n{check.line(store.plan(job))}")


def kept_checks(name: JobName, as_json: Json = False) -> None:
    """List the checks that are kept on a job, each with its line for the plan's file."""
    from coordination.queries import kept_checks as queries

    job = find_job(name)
    checks = [check.report(store.plan(job)) for check in queries.kept_checks(job)]
    if as_json:
        say_json({"job": job.name, "checks": checks})
        return
    for check in checks:
        say(f"{check['id']}  {check['step']}: {check['text']}")
        say(check["line"], 2)
    if not checks:
        say(f"No check is kept on {job}.")


def remove_check(
    name: JobName,
    check_id: Annotated[str, Argument(metavar="ID", help="As `wavecard kept-checks` lists it.")],
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Remove a kept check."""
    from coordination.actions.keeping import find_check, without_check
    from workers.recheck import check_outputs

    job = find_job(name)
    _submit(without_check(job, find_check(job, check_id), check_outputs), yes, dry_run)


def _submit(submission: "Submission", yes: bool, dry_run: bool) -> None:
    from coordination.actions.submit import preview

    if dry_run:
        say(str(preview(submission)))
    else:
        warn_without_worker(submitted(submission, yes, []))
