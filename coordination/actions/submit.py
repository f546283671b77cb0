"""Makes a job of a plan, or brings the job of that name up to date."""

from collections.abc import Callable, Collection
from dataclasses import asdict

from django.db.models import Q

from coordination.actions.affected import broken_repairs
from coordination.actions.compare_plan import diff_plan
from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.actions.try_outputs import try_outputs
from coordination.advance import advance
from coordination.db import store
from coordination.db.events import record_event
from coordination.db.locking import locked_by_name, try_lock
from coordination.errors import BadInput, Refused
from coordination.models import Agent, Item, Job, Step, Wave
from coordination.models.fields import money
from coordination.orders import circuit_breakers, issuing, statuses, transitions
from coordination.plans.spec import Plan
from coordination.queries.kept_checks import kept_checks, picks_of
from coordination.queries.versions import ChangedMeanwhile, version
from coordination.review import amending, reviewer_changes
from coordination.rules.alternatives import trial_step
from coordination.rules.effects import Extent
from coordination.rules.files import canonical
from coordination.rules.text import some
from coordination.team import records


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
    report: Callable[[PlanDiff], object] | None = None,
) -> Job:
    """Makes the job or brings it up to date, unless that does more than `shown`.

    A cancelled job stays as it is. `report` is given what was done, once it is stored.
    """
    _admit(preview(submission, keep), agreed, shown)
    _store(submission)  # the snapshot can be large, so it is stored before the lock is taken

    with locked_by_name(submission.name):
        job = _find_job(submission, keep)
        changes = diff_plan(job, submission, keep)  # what has ended since is left to the workers to check
        _admit(changes, agreed, shown)
        if job and job.cancelled:
            return job
        revised = False
        if job is None or submission.changes(job):
            job, revised = revise(job, submission, changes, actor, keep), True
        _try_broken_agents(job)
        advance(job)
        if submission.install() and not revised:  # last, since a rollback would not undo it
            record_event(job, "job.uploaded", actor=actor, effect=_one_line(changes))
    if report:
        report(changes)
    return job


def revise(
    job: Job | None, submission: Submission, changes: PlanDiff, actor: str, keep: Collection[str] = ()
) -> Job:
    """Gives the job, or a new one, the submission's plan and orders. The caller locks and advances it."""
    before = store.plan(job) if job else submission.file.plan
    job = _save(job, submission, changes, actor)
    _set_orders(job, submission, changes, keep)
    reviewer_changes.follow_plan(job, before)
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


def _save(job: Job | None, submission: Submission, changes: PlanDiff, actor: str) -> Job:
    """Gives the job, or a new one, the submission's plan, snapshot, limits, agents and records."""
    plan = submission.file.plan
    effect = _one_line(changes)
    job = job or Job(name=submission.name, origin=submission.origin, seed=submission.file.digest[:16])
    job.plan, job.source = _store(submission)  # again: nothing named these yet, so a delete may free them
    job.seed = plan.sample.seed or job.seed
    job.slots, job.budget = changes.limits.slots, changes.limits.budget
    job.save()
    try_lock([job.pk])  # a new job's lock is free: nobody else can see it yet
    facts: dict[str, object] = {"plan": job.plan, "source": job.source, "seed": job.seed, "effect": effect}
    if plan.sample.tolerance:
        facts["tolerance"] = plan.sample.tolerance
    if submission.kept or submission.picks:
        facts["written"] = store.put(canonical(submission.written.dump()))
        facts |= {"kept": list(map(asdict, submission.kept)), "picks": list(map(asdict, submission.picks))}
    record_event(job, "job.submitted", None, actor, **facts)
    _record_kept_checks(job, submission, actor)
    _set_agents(job, plan)
    records.create_missing(job)
    return job


def _record_kept_checks(job: Job, submission: Submission, actor: str) -> None:
    before, after = submission.kept_before, submission.kept
    for kind, these, others in [("check.removed", before, after), ("check.kept", after, before)]:
        for check in (check for check in these if check not in others):
            record_event(job, kind, actor=actor, id=check.id, step=check.step, text=str(check))


def _one_line(changes: PlanDiff) -> str:
    return " ".join(str(changes).split())


def _store(submission: Submission) -> list[str]:
    """Stores the files, and returns the digests of the plan and the snapshot."""
    digests = {file.digest for file in submission.source.tree.values()} | {*submission.source.skills.values()}
    store.put_files(digests - store.sizes(digests).keys(), submission.read)
    return store.put_all(submission.encoded)


def _set_agents(job: Job, plan: Plan) -> None:
    for name, spec in plan.agents.items():
        agent, _ = job.agents.get_or_create(name=name, defaults={"settings": spec.dump()})
        if agent.settings != spec.dump():
            if agent.spec.tariff != spec.tariff and (last := agent.attempts.order_by("pk").last()):
                agent.earlier.append([last.pk, agent.settings])
            agent.settings = spec.dump()
            agent.width = agent.next_start = agent.next_request = None  # they came from the old settings
            circuit_breakers.resume_agent(agent)
            _forget_costs(agent)
    if job.steps.filter(mixed=True).exists():
        job.orders.filter(assigned__in=job.agents.exclude(name__in=plan.agents)).update(assigned=None)


def _forget_costs(agent: Agent) -> None:
    """Has each step find out anew what an attempt of this agent costs."""
    for step in agent.job.steps.exclude(dearest=None):
        if step.dearest_by_agent.pop(str(agent.pk), None) is not None:
            step.dearest = max(map(money, step.dearest_by_agent.values()), default=None)
            step.save(update_fields=["dearest", "dearest_by_agent"])


def _set_orders(job: Job, submission: Submission, changes: PlanDiff, keep: Collection[str]) -> None:
    """Gives the job the submission's steps and orders."""
    plan = submission.file.plan
    agents = {agent.name: agent for agent in job.agents.all()}
    planned = job.steps.filter(kind__in=Step.FROM_PLAN, current=True)
    before = list(planned.select_related("wave"))
    planned.update(current=False)
    for position, step in enumerate(sorted(submission.expansion.steps, key=lambda s: (s.wave, s.position))):
        settings = {
            "kind": Step.Kind.TRIAL if step.alternative else Step.Kind.PLAN,
            "wave": Wave.objects.get_or_create(job=job, number=step.wave)[0],
            "agent": None if step.spec.improve else agents[step.spec.agent or ""],  # its lanes have it
            "fallbacks": [agents[name].pk for name in step.spec.agents[1:]],
            **({"mixed": True} if step.spec.agents[1:] else {}),
            "position": position,
            "current": True,
            "needs": sorted({*step.needs, *step.sources}),
            "each": bool(step.spec.each),
            "attempts": step.spec.attempts or plan.attempts,
            "timeout": step.spec.timeout or plan.timeout,
            "deferred": step.deferred,
            "issued_from": None,
            "problem": "",
        }
        job.steps.update_or_create(name=step.id, defaults=settings)

    # A step that fans out gets its orders later, and so takes over those of a new pick only then.
    picked = [trial_step(p.step, p.alternative) for p in submission.picks if p not in submission.picks_before]
    later = Q(deferred=True) & (Q(current=True) | Q(name__in=picked))
    steps = list(job.steps.filter(kind__in=Step.FROM_PLAN).exclude(later))
    matching = issuing.issue(job, steps, submission.expansion.orders, keep)
    repairs = broken_repairs(job, before, submission, matching.outdated)
    transitions.supersede(job, list(job.orders.current().filter(step__in=repairs)))
    repairs.update(current=False)
    amending.amend(job, changes.amendments, changes.rechecked)
    while keep and amending.fan_out(job, statuses.refresh_job(job), keep):
        pass


def _try_broken_agents(job: Job) -> None:
    """Resumes the job's broken agents, but for those whose outage was put off.

    Running a plan again is how a new key or PATH arrives.
    """
    put_off = job.items.filter(kind=Item.Kind.OUTAGE, state=Item.State.LATER).values("topic")
    for agent in job.agents.filter(broken=True).exclude(name__in=put_off):
        circuit_breakers.resume_agent(agent)
