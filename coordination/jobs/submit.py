"""A plan becomes a job, or brings the job of that name up to date."""

from collections.abc import Collection

from coordination import store
from coordination.cards import items
from coordination.errors import BadInput, Refused
from coordination.gate import change, record
from coordination.jobs import fanout, issuing
from coordination.jobs.revision import Revision, broken_repairs, revision
from coordination.jobs.submission import Submission
from coordination.line import rounds, standing, troubles
from coordination.line.advance import advance
from coordination.models import Item, Job, Step, Wave
from coordination.models.fields import money
from coordination.plans.spec import Plan
from coordination.rules.files import digest
from coordination.rules.words import some
from coordination.team import records


class NeedsConsent(Refused):
    """The plan has changed, and work that was paid for would be done again."""

    def __init__(self, revision: Revision) -> None:
        self.revision = revision
        super().__init__(
            f"{revision}\nNothing was changed.",
            flags="Agree with --yes, or keep a step's results with --keep.",
        )


def submit(submission: Submission, actor: str, *, agreed: bool = False, keep: Collection[str] = ()) -> Job:
    plan = submission.file.plan
    if unknown := sorted(set(keep) - {step.id for step in plan.steps}):
        raise BadInput(f"This plan has no such step to keep: {some(unknown)}.", flags="Check --keep.")
    _admit(submission, agreed, keep)

    # The snapshot can be large, so it is stored before the gate is taken.
    plan_digest, source_digest = _store(submission)

    with change(durable=True):
        job = _admit(submission, agreed, keep)
        if job and job.cancelled:
            return job
        grown = False
        if job is None or (job.plan, job.source) != (plan_digest, source_digest):
            _store(submission)  # again: nothing named these files yet, so a delete may have freed them
            before = store.plan(job) if job else None
            job = job or Job(name=submission.name, origin=submission.origin, seed=submission.file.digest[:16])
            job.plan, job.source = plan_digest, source_digest
            _set_limits(job, plan, before)
            job.save()
            record(job, "job.submitted", actor=actor, plan=job.plan, source=job.source, seed=job.seed)
            _set_agents(job, plan)
            records.create_missing(job)
            grown = _set_orders(job, submission, keep)
        _try_broken_agents(job)
        advance(job)
        if grown:  # a yes must not start orders that its item did not count
            items.put_up(job, items.wanted(job), reprice=True)
        return job


def _store(submission: Submission) -> list[str]:
    """Gives the digests of the plan and the snapshot. Sorted, or two submits at once could deadlock."""
    digests = {file.digest for file in submission.source.tree.values()} | {*submission.source.skills.values()}
    store.put_all(map(submission.read, sorted(digests - store.sizes(digests).keys())))
    return store.put_all(submission.encoded)


def _admit(submission: Submission, agreed: bool, keep: Collection[str]) -> Job | None:
    job = Job.objects.filter(name=submission.name).first()
    if job and job.origin != submission.origin:
        raise Refused(
            f"The job {job} came from {job.origin}. Give this one another name.", flags="Use --name."
        )
    if job and (job.plan, job.source) == tuple(map(digest, submission.encoded)):
        return job
    if job and not job.cancelled and not agreed and (changes := revision(job, submission, keep)):
        raise NeedsConsent(changes)
    return job


def _set_limits(job: Job, plan: Plan, before: Plan | None) -> None:
    """What a person set on the job holds, until the plan's own value changes."""
    job.seed = plan.sample.seed or job.seed
    if before is None or plan.slots != before.slots:
        job.slots = plan.slots
    if before is None or plan.budget != before.budget:
        job.budget = None if plan.budget is None else money(plan.budget)


def _set_agents(job: Job, plan: Plan) -> None:
    for name, spec in plan.agents.items():
        agent, _ = job.agents.get_or_create(name=name, defaults={"settings": spec.dump()})
        if agent.settings != spec.dump():
            agent.settings = spec.dump()
            troubles.restore(agent)
            agent.steps.update(dearest=None)


def _set_orders(job: Job, submission: Submission, keep: Collection[str]) -> bool:
    """True if there are new ones."""
    plan = submission.file.plan
    agents = {agent.name: agent for agent in job.agents.all()}
    planned = job.steps.filter(kind=Step.Kind.PLAN, current=True)
    before = list(planned.select_related("wave"))
    planned.update(current=False)
    for position, draft in enumerate(sorted(submission.expansion.steps, key=lambda s: (s.wave, s.position))):
        settings = {
            "wave": Wave.objects.get_or_create(job=job, number=draft.wave)[0],
            "agent": None if draft.spec.improve else agents[draft.spec.agent or ""],  # its lanes have it
            "position": position,
            "current": True,
            "needs": sorted({*draft.needs, *draft.sources}),
            "each": bool(draft.spec.each),
            "attempts": draft.spec.attempts or plan.attempts,
            "timeout": draft.spec.timeout or plan.timeout,
            "deferred": draft.deferred,
            "issued_from": None,
            "problem": "",
        }
        job.steps.update_or_create(name=draft.id, defaults=settings)

    steps = list(job.steps.filter(kind=Step.Kind.PLAN).exclude(deferred=True, current=True))
    matching = issuing.issue(job, steps, submission.expansion.orders, keep)
    repairs = broken_repairs(job, before, submission, matching.outdated)
    rounds.supersede(job, list(job.orders.current().filter(step__in=repairs)))
    repairs.update(current=False)
    while keep and fanout.issue_due(job, standing.restate_all(job), keep):
        pass
    return bool(matching.fresh)


def _try_broken_agents(job: Job) -> None:
    """Running a plan again is how a new key or PATH arrives. An outage that was put off stays put off."""
    put_off = job.items.filter(kind=Item.Kind.OUTAGE, state=Item.State.LATER).values("topic")
    for agent in job.agents.filter(broken=True).exclude(name__in=put_off):
        troubles.restore(agent)
