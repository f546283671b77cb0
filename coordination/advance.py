"""Brings a job up to date with its evidence. It is safe at any time, and a second call does nothing."""

from django.utils import timezone

from coordination.cards import decisions, sync
from coordination.db.bulk import chunks
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.models import Job, Order
from coordination.orders import circuit_breakers, fanout, statuses, transitions
from coordination.queries import progress
from coordination.review import batches, reviewers, wave_checks
from coordination.rules.dependencies import Resolution
from coordination.team import stale_reads

STALE = "An output that it started from has been replaced."


def advance(job: Job) -> None:
    with locked():
        job.refresh_from_db()
        while _step_forward(job):
            pass
        _note_finish(job)


def _step_forward(job: Job) -> bool:
    """True if it changed something that calls for another look."""
    resolution = statuses.refresh_job(job)
    if job.cancelled:
        sync.sync_items(job, [])
        return False
    if fanout.issue_due(job, resolution) or _reopen_stale(job, resolution) or reviewers.conclude_dropped(job):
        return True
    circuit_breakers.resume_steps(job)
    if stale_reads.redo_due(job):
        return True
    batches.freeze_due(job)
    wave_checks.issue_due(job)
    sync.sync_items(job, sync.due_items(job))
    return decisions.approve_by_plan(job)


def _reopen_stale(job: Job, resolution: Resolution) -> bool:
    stale = [pk for pk, place in resolution.places.items() if place.stale]
    for ids in chunks(stale):
        orders = Order.objects.filter(pk__in=ids)
        transitions.reopen(job, list(orders.light()), why=STALE)
        orders.update(turn=None)
    return bool(stale)


def _note_finish(job: Job) -> None:
    finished = (
        not job.cancelled and not job.items.pending().exists() and progress.first_active_wave(job) is None
    )
    if finished != bool(job.finished_at):
        job.finished_at = timezone.now() if finished else None
        job.save(update_fields=["finished_at"])
        if finished:
            record_event(job, "job.finished")
