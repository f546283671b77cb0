"""Runs the plan's `wave_checks` on a wave's combined result, as an order that has no agent."""

from coordination.db import store
from coordination.models import Job, Order, Step, Wave
from coordination.orders import statuses, transitions
from coordination.orders.issuing import added_order, added_step, mark_shared
from coordination.review.batches import settled_with_outputs
from coordination.rules.cells import is_literal, show
from coordination.rules.files import Output, digest
from coordination.rules.status import DROPPED, WITH_RESULT, Status

LAST = 2**62  # a position behind every order of the plan


def current(wave: Wave) -> Order | None:
    return Order.objects.filter(step__wave=wave, step__kind=Step.Kind.WAVE_CHECK, superseded=False).first()


def cleared(wave: Wave) -> bool:
    """Returns whether the wave's checks passed, or a person cancelled them, or the plan has none."""
    check = current(wave)
    return check.status in (Status.DONE, *DROPPED) if check else not store.plan(wave.job).wave_checks


def issue_due(job: Job) -> None:
    """Issues the check of each settled wave that has outputs to approve."""
    if not store.plan(job).wave_checks:
        return
    for wave in settled_with_outputs(job):
        orders = job.orders.filter(step__wave=wave, step__piloting=False)
        # While a repair waits for a budget or a yes, the check would only fail again and ask for another.
        mending = orders.current().filter(step__kind=Step.Kind.REPAIR).under_way()
        if orders.unapproved().exists() and not mending.exists():
            _issue(job, wave)


def _issue(job: Job, wave: Wave) -> None:
    """Issues the wave's check, unless the current one is for the same result and checks."""
    from coordination.plans.expand import guarded_by

    results = job.orders.effective().filter(status__in=WITH_RESULT, held=False)
    outputs = results.filter(step__wave__number__lte=wave.number).values_list("latest__output", flat=True)
    combined = Output(bases=tuple(set(outputs))).encode()
    checks = [check.dump() for check in store.plan(job).wave_checks]
    if last := current(wave):
        if last.bases == [digest(combined)] and last.checks == checks:
            return
        transitions.supersede(job, [last])
        statuses.refresh_status(last, superseded=True)

    bases = [store.put(combined)]
    tree = store.tree(job, bases)
    cells = results.filter(step__wave=wave).order_by("position").values_list("writes", flat=True)
    patterns = dict.fromkeys(pattern for writes in cells for pattern in writes)
    added_order(
        added_step(wave, Step.Kind.WAVE_CHECK),
        key=f"wave-check:{wave.number}",
        position=LAST,
        task=f"Check the combined result of wave {wave.number}.",
        writes=[pattern for pattern in patterns if not is_literal(pattern) or show(pattern) in tree],
        checks=checks,
        guarded=guarded_by(checks, store.source(job).tree),
        allow_unchanged=True,
        bases=bases,
    )


def issue_repair(failed: Order, agent: str) -> Order:
    """Issues one order, with the whole wave's cell, that has to pass the wave checks."""
    wave, job = failed.step.wave, failed.job
    step = added_step(wave, Step.Kind.REPAIR, agent)
    mended = wave.steps.filter(pk__in=job.orders.effective().filter(status__in=WITH_RESULT).values("step"))
    step.needs = sorted({name for other in mended for name in other.needs})
    step.save(update_fields=["needs"])
    count = step.orders.count()
    repair = added_order(
        step,
        key=f"repair:{wave.number}" + (f"/{count + 1}" if count else ""),
        position=LAST + count,
        task=f"Each output of wave {wave.number} passes its own checks, but together they fail. Repair them.",
        reopened=failed.latest.reason if failed.latest else "",
        writes=failed.writes,
        checks=failed.checks,
        guarded=failed.guarded,
        confirm=mended.filter(agent=step.agent, orders__confirm=True).exists(),
    )
    mark_shared(job)
    return repair
