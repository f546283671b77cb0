"""From a plan's path to a job, with the warnings and the question on the way."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from coordination.errors import Refused
from coordination.models import Job
from coordination.rules.words import counted, some
from dashboard.accounts.links import owner_name
from dashboard.cli.terminal import agrees, command, say, warn

if TYPE_CHECKING:
    from coordination.jobs.submission import Submission


def prepared(plan: Path, name: str | None) -> "Submission":
    from workers.intake import prepare

    submission = prepare(plan, name)
    warn(*submission.warnings)
    return submission


def submitted(submission: "Submission", agreed: bool, keep: list[str]) -> Job:
    job = _submit(submission, agreed, keep)
    kept = job.orders.current().filter(step__name__in=keep).exclude(kept_for="").order_by("position")
    if keys := list(kept.values_list("key", flat=True)):
        say(f"Kept {counted(len(keys), 'result')} that a change has outdated: {some(keys)}.")
        say(f"To redo one on the new files: {command('retry', job, 'ORDER')}")
    return job


def _submit(submission: "Submission", agreed: bool, keep: list[str]) -> Job:
    from coordination.jobs.submit import NeedsConsent, submit

    before = Job.objects.filter(name=submission.name).values_list("source", flat=True).first()
    try:
        job = submit(submission, owner_name(), keep=keep)
    except NeedsConsent as consent:
        if not agreed and not sys.stdin.isatty():
            raise
        say(str(consent.revision))
    else:
        if before not in (None, job.source):
            say("The source has changed. What is done is kept, and attempts from now on get the new files.")
        return job
    if not agreed and not agrees("Redo them?"):
        raise Refused("Nothing was changed.")
    return submit(submission, owner_name(), agreed=True, keep=keep)
