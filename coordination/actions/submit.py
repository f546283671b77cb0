"""Makes a job of a plan, or brings the job of that name up to date."""

from collections.abc import Callable, Collection

from coordination.actions.compare_plan import diff_plan
from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.actions.revising import revise, store_files
from coordination.actions.try_outputs import try_outputs
from coordination.advance import advance
from coordination.db.events import record_event
from coordination.db.locking import locked_by_name
from coordination.errors import BadInput, Refused
from coordination.models import Item, Job
from coordination.orders import circuit_breakers
from coordination.queries.kept_checks import kept_checks, picks_of
from coordination.queries.versions import ChangedMeanwhile, version
from coordination.rules.effects import Extent
from coordination.rules.text import some


class NeedsConsent(Refused):
    """The plan has changed, and work that was paid for would be done again."""

    def __init__(self, diff: PlanDiff) -> None:
        self.revision = diff
        keep = "" if diff.kept_checks else ", or keep a step's results with --keep"
        super().__init__(f"{diff}\nNothing was changed.", cli_hint=f"Agree with --yes{keep}.")


def preview(submission: Submission, keep: Collection[str] = ()) -> PlanDiff:
    """Returns what `submit` would do now, and refuses what it would refuse.

    It runs changed checks on the stored outputs. The submission remembers their verdicts.
    """
    job = _find_job(submission, keep)
    changes = diff_plan(job, submission, keep)
    if job and not job.cancelled and try_outputs(job, submission, changes.amendments):
        return diff_plan(job, submission, keep)
    return changes


def submit(
    submission: Submission,
    actor: str,
    *,
    agreed: bool = False,
    keep: Collection[str] = (),
    shown: Extent | None = None,
    vet: Callable[[PlanDiff], object] = lambda changes: None,
    report: Callable[[PlanDiff], object] | None = None,
) -> Job:
    """Makes the job or brings it up to date, unless that does more than `shown`.

    A cancelled job stays as it is. `vet` may refuse what would be done, by raising. `report` is given what
    was done, once it is stored.
    """
    vet(changes := preview(submission, keep))
    _admit(changes, agreed, shown)
    store_files(submission)  # the snapshot can be large, so it is stored before the lock is taken

    with locked_by_name(submission.name):
        job = _find_job(submission, keep)
        changes = diff_plan(job, submission, keep)  # what has ended since is left to the workers to check
        vet(changes)
        _admit(changes, agreed, shown)
        if job and job.cancelled:
            return job
        revised = False
        if job is None or submission.changes(job):
            job, revised = revise(job, submission, changes, actor, keep), True
        _try_broken_agents(job)
        advance(job)
        if submission.install() and not revised:  # last, since a rollback would not undo it
            record_event(job, "job.uploaded", actor=actor, effect=changes.one_line)
    if report:
        report(changes)
    return job


def _find_job(submission: Submission, keep: Collection[str]) -> Job | None:
    """Returns the job of the submission's name, if there is one and the submission may change it."""
    if unknown := sorted(set(keep) - {step.id for step in submission.file.plan.steps}):
        raise BadInput(f"This plan has no such step to keep: {some(unknown)}.", cli_hint="Check --keep.")
    job = Job.objects.filter(name=submission.name).first()
    if job and job.origin != submission.origin:
        raise Refused(
            f"The job {job} came from {job.origin}. Give this one another name.", cli_hint="Use --name."
        )
    if submission.version is not None and submission.version != version(job):
        raise ChangedMeanwhile(submission.name, job)
    if submission.kept_before != kept_checks(job):
        raise Refused(f"Nothing was changed, because the kept checks of {job} changed meanwhile. Try again.")
    if submission.picks_before != picks_of(job):
        raise Refused("Nothing was changed, because an alternative was picked meanwhile. Try again.")
    return job


def _admit(changes: PlanDiff, agreed: bool, shown: Extent | None) -> None:
    """Refuses changes that do more than was agreed."""
    if not (changes.limits.job and changes.limits.job.cancelled):
        changes.effect.bind(shown)
        if changes.needs_consent and not agreed:
            raise NeedsConsent(changes)


def _try_broken_agents(job: Job) -> None:
    """Resumes the job's broken agents, but for those whose outage was put off.

    Running a plan again is how a new key or PATH arrives.
    """
    put_off = job.items.filter(kind=Item.Kind.OUTAGE, state=Item.State.LATER).values("topic")
    for agent in job.agents.filter(broken=True).exclude(name__in=put_off):
        circuit_breakers.resume_agent(agent)
