"""Turns a plan's path into a job, printing warnings and asking for consent on the way."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from coordination.errors import Refused
from coordination.models import Job
from coordination.rules.effects import Grown
from coordination.rules.files import digest
from dashboard.accounts.links import owner_name
from dashboard.cli.terminal import agrees, command, say, warn

if TYPE_CHECKING:
    from coordination.actions.plan_diff import PlanDiff
    from coordination.actions.prepare_plan import Submission


def prepared(plan: Path, name: str | None) -> "Submission":
    from workers.validate_plan import prepare

    submission = prepare(plan, name)
    warn(*submission.warnings)
    return submission


def submitted(submission: "Submission", agreed: bool, keep: list[str]) -> Job:
    from coordination.actions.submit import NeedsConsent, submit

    before = Job.objects.filter(name=submission.name).first()
    report = partial(_say_changes, before, submission)
    try:
        return submit(submission, owner_name(), agreed=agreed, keep=keep, report=report)
    except NeedsConsent:
        if not sys.stdin.isatty():
            raise
    return _submit_if_agreed(submission, keep)


def _say_changes(before: Job | None, submission: "Submission", changes: "PlanDiff") -> None:
    if before is None or not submission.changes(before):
        return
    say(str(changes))
    if not changes.needs_consent and not changes.dropped and before.source != digest(submission.encoded[1]):
        say("The source has changed. What is done is kept, and attempts from now on get the new files.")
    _say_how_to_renew(submission, changes)


def _say_how_to_renew(submission: "Submission", changes: "PlanDiff") -> None:
    if changes.held:
        say(f"To redo an outdated result: {command('retry', submission.name, 'ORDER')}")


def _submit_if_agreed(submission: "Submission", keep: list[str]) -> Job:
    """Shows the changes, and submits them on a yes.

    It asks again if the job has moved on so far meanwhile that a yes would do more.
    """
    from coordination.actions.submit import preview, submit
    from coordination.queries.versions import ChangedMeanwhile, version

    def say_if_different(done: "PlanDiff") -> None:
        if str(done) != shown.text:
            say(f"As the job stood by then:\n{done}")
        _say_how_to_renew(submission, done)

    while True:
        now = version(Job.objects.filter(name=submission.name).first())
        seen = replace(submission, version=submission.version or now)
        shown = preview(submission, keep).effect
        say(shown.text)
        if not agrees("Go ahead?"):
            raise Refused("Nothing was changed.")
        try:
            return submit(
                seen, owner_name(), agreed=True, keep=keep, shown=shown.extent, report=say_if_different
            )
        except ChangedMeanwhile as error:
            say(str(error))
        except Grown:
            say("Nothing was changed, because the job has moved on, and this now does more than was shown.")
