"""Makes a batch of the done outputs that are in none yet, once their wave or pilot has settled."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from coordination.db import sql, store
from coordination.db.bulk import set_all
from coordination.db.events import record_event
from coordination.models import Attempt, Batch, Job, Order, Step, Wave
from coordination.queries import progress
from coordination.review import reviewers, samples
from coordination.rules import sampling
from coordination.rules.seals import seal
from coordination.rules.status import Status

LARGE = 10_000  # outputs; describing so many takes about a fifth of a second

WAVES_WITH_OUTPUTS = """
SELECT * FROM coordination_wave WHERE id IN (
    SELECT wave_id FROM coordination_step WHERE kind IN ('plan', 'repair') AND id IN (
        SELECT step_id FROM coordination_order WHERE job_id = :job AND status = 'done' AND approved = FALSE
    )
) ORDER BY number
"""


class NewBatch(NamedTuple):
    """A batch that is worked out, and not yet stored."""

    batch: Batch
    rule: list[int]
    seal: str
    sample: list[str]


def read_on(job: Job) -> None:
    """Draws what the tolerance needs for each batch that waits, and has the reviewer read its next step."""
    if store.plan(job).sample.tolerance is None:
        return
    for batch in waiting(job):
        reviewers.issue_next_readings(samples.draw_for_tolerance(batch))


def waiting(job: Job) -> QuerySet[Batch]:
    """Returns the batches, other than pilots, that have an output up for approval."""
    outputs = job.orders.unapproved().filter(latest__batch=OuterRef("pk"))
    return Batch.objects.filter(Exists(outputs), wave__job=job, pilot=False).defer("members")


def has_large_due(job: Job) -> bool:
    """Returns whether a settled wave has a large number of outputs that are in no batch yet."""
    if job.seq <= LARGE:  # each output takes an event
        return False
    return any(orders[LARGE:].exists() for _, orders, _ in _unbatched(job))


def has_large_new(job: Job) -> bool:
    """Returns whether a large batch waits, and has had no item yet."""
    return job.seq > LARGE and waiting(job).filter(size__gt=LARGE, items=None).exists()


def freeze_due(job: Job) -> None:
    for each in prepare_due(job):
        freeze(each)


def prepare_due(job: Job) -> Iterator[NewBatch]:
    """Yields the batches that are due. It only reads. Freeze each before asking for the next."""
    for wave, orders, pilot in _unbatched(job):
        if rows := list(orders.values_list("key", "latest", "step")):
            yield _prepare(wave, rows, pilot)


def _unbatched(job: Job) -> Iterator[tuple[Wave, QuerySet[Order], bool]]:
    """Yields each settled pilot's or wave's outputs that are in no batch, and whether they are a pilot's."""
    if not progress.has_unapproved(job, Status.DONE):
        return
    fresh = job.orders.unapproved().filter(latest__batch=None)
    for step in progress.special_steps(job):
        if step.piloting and step.current and pilot_settled(step):
            yield step.wave, fresh.filter(step=step), True
    for wave in settled_with_outputs(job):
        yield wave, fresh.filter(step__wave=wave, step__piloting=False), False


def settled_with_outputs(job: Job) -> list[Wave]:
    """Returns the settled waves in which something is done and not approved."""
    active = progress.first_active_wave(job)
    waves = sql.instances(Wave, WAVES_WITH_OUTPUTS, job=job.pk)
    for wave in waves:
        wave.job = job
    return [wave for wave in waves if active is None or wave.number < active]


def settled_waves(job: Job) -> QuerySet[Wave]:
    active = progress.first_active_wave(job)
    return job.waves.all() if active is None else job.waves.filter(number__lt=active)


def pilot_settled(step: Step) -> bool:
    """Returns whether the step's pilot can move no further. It does not wait for the rest of its wave."""
    active = progress.first_active_wave(step.job)
    if active is None or active > step.wave.number:
        return True
    in_review = step.job.orders.filter(subject__order__step=step, step__kind=Step.Kind.REVIEW).under_way()
    return active == step.wave.number and not progress.can_progress(step) and not in_review.exists()


def _prepare(wave: Wave, rows: Sequence[tuple[str, int, int]], pilot: bool) -> NewBatch:
    each = dict(wave.steps.filter(each=True).values_list("pk", "name"))
    members = {key: (attempt, each.get(step, "")) for key, attempt, step in rows}
    seed = sampling.batch_seed(wave.job.seed, wave.batches.count() + 1)
    batch = Batch(wave=wave, seed=seed, members=members, size=len(members), pilot=pilot)
    spec = store.plan(wave.job).sample
    most = spec.min if samples.has_tolerance(batch) else spec.max  # a tolerance draws on from `min`
    rule = [spec.one_in, spec.min, most]
    batch.drawn = sampling.size(batch.size, *rule)
    return NewBatch(batch, rule, seal([members]), samples.first_keys(batch, batch.drawn))


def freeze(new: NewBatch) -> None:
    """Stores a batch and its sample, and issues the readings."""
    batch, job = new.batch, new.batch.wave.job
    batch.save()
    set_all(Attempt, (attempt for attempt, _ in batch.members.values()), "batch", batch.pk)
    record_event(
        job,
        "batch.frozen",
        batch=batch.pk,
        wave=batch.wave.number,
        seed=batch.seed,
        size=batch.size,
        drawn=batch.drawn,
        rule=new.rule,
        seal=new.seal,
    )
    drawn = samples.draw(batch, batch.drawn, ranked=new.sample)
    if samples.has_tolerance(batch):
        reviewers.issue_next_readings(samples.draw_for_tolerance(batch))
    else:
        reviewers.issue_readings(job, drawn)
