"""Prepares to keep a check on a job, or to remove one. Either is a changed plan, to preview and submit."""

from collections.abc import Sequence
from pathlib import Path

from coordination.actions.prepare_plan import Checker, Submission
from coordination.db import store
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Job
from coordination.plans.errors import PlanError
from coordination.plans.expand import expand
from coordination.plans.kept_checks import KeptCheck, with_kept
from coordination.plans.picks import Pick, with_picks
from coordination.plans.reading import PlanFile
from coordination.queries.kept_checks import kept_checks, picks_of, written_plan
from coordination.queries.versions import version
from coordination.rules.text import quote


def with_check(job: Job, check: KeptCheck, checker: Checker) -> Submission:
    """Returns the job's plan with one more check. It changes nothing if the step has that already."""
    return resubmission(job, checker, add=[check])


def without_check(job: Job, check: KeptCheck, checker: Checker) -> Submission:
    return resubmission(job, checker, remove=[check])


def find_check(job: Job, check_id: str) -> KeptCheck:
    for check in kept_checks(job):
        if check.id == check_id:
            return check
    raise NotFound(f"{job} has no kept check {quote(check_id)}.")


def resubmission(
    job: Job,
    checker: Checker = lambda outputs, plan, source, read: [],  # only for `preview` and `submit`
    add: Sequence[KeptCheck] = (),
    remove: Sequence[KeptCheck] = (),
    picked: Sequence[Pick] = (),
) -> Submission:
    """Returns the job's plan on its stored files, with other kept checks or further picks."""
    seen = version(job)  # first, so that nothing below is older
    if (fresh := Job.objects.filter(pk=job.pk).first()) is None:
        raise NotFound(f"{job} was deleted.")
    job = fresh
    if job.cancelled:
        raise Refused(f"{job} was cancelled.")
    written, source, before = written_plan(job), store.source(job), kept_checks(job)
    picks_before = picks_of(job)
    plan, picks = with_picks(written, [*picks_before, *picked])
    plan, kept = with_kept(plan, [*(check for check in before if check not in remove), *add])
    file = PlanFile(plan, Path(job.origin, job.name), plain=source.plain)
    try:
        expansion = expand(file, source.tree, store.read)
    except PlanError as error:
        raise BadInput(error.problems[0].cause) from None
    return Submission(
        job.name,
        file,
        source,
        store.read,
        expansion,
        warnings=[],
        version=seen,
        checker=checker,
        written=written,
        kept=kept,
        kept_before=before,
        picks=picks,
        picks_before=picks_before,
    )
