"""Brings a job up to date with its evidence. It is safe at any time, and a second call does nothing."""

from collections.abc import Callable, Iterator
from functools import partial

from django.utils import timezone

from coordination.cards import decisions, sync
from coordination.db.bulk import chunks
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.models import Job, Order
from coordination.orders import circuit_breakers, statuses, transitions
from coordination.queries import progress
from coordination.review import amending, batches, reviewers, wave_checks
from coordination.rules.dependencies import Resolution
from coordination.team import stale_reads

STALE = "An output that it started from has been replaced."


def advance(job: Job, *, whole: bool = True, by_worker: bool = False) -> None:
    """Runs passes over the job until one leaves its statuses valid, and notes whether it has finished.

    Without `whole`, the caller has seen to the statuses that its change affects, with `orders.releasing`.
    `by_worker` leaves a large batch and its card to `put_up_cards`, which workers call in the background.
    """
    with locked(job):
        job.refresh_from_db()
        if whole:
            statuses.invalidate(job)
        while _run_pass(job, by_worker):
            pass
        _note_finish(job)


def put_up_cards(job: Job) -> None:
    """Makes the large batch that a pass has left due, and then its card.

    Each is worked out without the lock, and stored if the job has not changed meanwhile. Otherwise an
    ordinary pass does the rest.
    """
    seen, new = job.seq, next(batches.prepare_due(job), None)
    with locked(job):
        job.refresh_from_db()
        if (unchanged := job.seq == seen) and new:
            batches.freeze(new)
    advance(job, whole=False, by_worker=unchanged)
    job.refresh_from_db()
    if not job.cards_due or batches.has_large_due(job):  # another batch waits for the next call
        return
    seen, due = job.seq, sync.due_items(job)
    with locked(job):
        job.refresh_from_db()
        if unchanged := job.seq == seen:
            sync.sync_items(job, due)
            _set_cards_due(job, False)
        if not unchanged or decisions.approve_by_plan(job):
            advance(job, whole=False)
        _note_finish(job)


def _run_pass(job: Job, by_worker: bool) -> bool:
    """Derives the statuses if that is due, then runs the phases. Returns whether a new pass is called for."""
    resolution = None if statuses.is_incremental(job) else statuses.refresh_job(job)
    if job.cancelled:
        sync.sync_items(job, [])
        _set_cards_due(job, False)
        return False
    if any(phase() for phase in _phases(job, resolution, by_worker)):
        statuses.invalidate(job)
        return True
    # The cards show what the phases have left.
    if job.cards_due:
        return False
    sync.sync_items(job, sync.due_items(job))
    return decisions.approve_by_plan(job)  # last, as it can only answer an item that is up


def _phases(job: Job, resolution: Resolution | None, by_worker: bool) -> Iterator[Callable[[], bool | None]]:
    """Yields the phases of a pass, in their order.

    A phase returns True if it has outdated the statuses. That ends the pass, so no phase acts on old ones.
    Each runs on every pass, so it must find out cheaply that nothing is due.
    """
    # First, whatever gives the job more to run. Until that is known, a wave may only seem settled.
    if resolution:  # these follow only from changes for which every status is derived
        yield partial(amending.fan_out, job, resolution)
        yield partial(_reopen_stale, job, resolution)
        yield partial(reviewers.conclude_dropped, job)
    yield partial(circuit_breakers.resume_steps, job)
    # Reads are judged once a wave has settled, and before an output that rests on a stale one is sampled.
    yield partial(stale_reads.redo_due, job)
    # What is left in a settled wave is final, so it is sampled, and then checked as a whole. Batches come
    # first because a wave check is a ready order, with which its wave no longer counts as settled.
    yield partial(batches.read_on, job)
    if not (put_off := by_worker and batches.has_large_due(job)):
        yield partial(batches.freeze_due, job)
        yield partial(wave_checks.issue_due, job)
    yield partial(_set_cards_due, job, put_off or (by_worker and batches.has_large_new(job)))


def _reopen_stale(job: Job, resolution: Resolution) -> bool:
    """Reopens the orders whose bases have been replaced, and returns whether there were any."""
    stale = [pk for pk, place in resolution.places.items() if place.stale]
    for ids in chunks(stale):
        orders = Order.objects.filter(pk__in=ids)
        transitions.reopen(job, list(orders.light()), why=STALE)
        orders.update(turn=None)
    return bool(stale)


def _set_cards_due(job: Job, due: bool) -> None:
    if job.cards_due != due:
        job.cards_due = due
        job.save(update_fields=["cards_due"])


def _note_finish(job: Job) -> None:
    """Marks the job as finished if nothing can move and no item is pending, and unmarks it otherwise."""
    waits = job.cancelled or job.cards_due or progress.has_items(job)
    finished = not waits and progress.first_active_wave(job) is None
    if finished != bool(job.finished_at):
        job.finished_at = timezone.now() if finished else None
        job.save(update_fields=["finished_at"])
        if finished:
            record_event(job, "job.finished")
