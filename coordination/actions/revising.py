"""Writes a submission into its job: the plan, the snapshot, the agents, the steps and the orders."""

from collections.abc import Collection
from dataclasses import asdict

from django.db.models import Q

from coordination.actions.affected import broken_repairs
from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.db import store
from coordination.db.events import record_event
from coordination.db.locking import try_lock
from coordination.models import Agent, Job, Step, Wave
from coordination.models.fields import money
from coordination.orders import circuit_breakers, issuing, statuses, transitions
from coordination.plans.spec import Plan
from coordination.review import amending, reviewer_changes
from coordination.rules.alternatives import trial_step
from coordination.rules.files import canonical
from coordination.team import records


def revise(
    job: Job | None, submission: Submission, changes: PlanDiff, actor: str, keep: Collection[str] = ()
) -> Job:
    """Gives the job, or a new one, the submission's plan and orders. The caller locks and advances it."""
    before = store.plan(job) if job else submission.file.plan
    job = _save(job, submission, changes, actor)
    _set_orders(job, submission, changes, keep)
    reviewer_changes.follow_plan(job, before)
    return job


def _save(job: Job | None, submission: Submission, changes: PlanDiff, actor: str) -> Job:
    """Gives the job, or a new one, the submission's plan, snapshot, limits, agents and records."""
    plan = submission.file.plan
    job = job or Job(name=submission.name, origin=submission.origin, seed=submission.file.digest[:16])
    job.plan, job.source = store_files(
        submission
    )  # again: nothing named these yet, so a delete may free them
    job.seed = plan.sample.seed or job.seed
    job.slots, job.budget = changes.limits.slots, changes.limits.budget
    job.save()
    try_lock([job.pk])  # a new job's lock is free: nobody else can see it yet
    facts: dict[str, object] = {"plan": job.plan, "source": job.source, "seed": job.seed}
    if plan.sample.tolerance:
        facts["tolerance"] = plan.sample.tolerance
    if submission.kept or submission.picks:
        facts["written"] = store.put(canonical(submission.written.dump()))
        facts |= {"kept": list(map(asdict, submission.kept)), "picks": list(map(asdict, submission.picks))}
    record_event(job, "job.submitted", None, actor, effect=changes.one_line, **facts)
    _record_kept_checks(job, submission, actor)
    _set_agents(job, plan)
    records.create_missing(job)
    return job


def _record_kept_checks(job: Job, submission: Submission, actor: str) -> None:
    before, after = submission.kept_before, submission.kept
    for kind, these, others in [("check.removed", before, after), ("check.kept", after, before)]:
        for check in (check for check in these if check not in others):
            record_event(job, kind, actor=actor, id=check.id, step=check.step, text=str(check))


def store_files(submission: Submission) -> list[str]:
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
