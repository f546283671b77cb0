"""Brings a job up to date with its evidence. It is safe at any time, and a second call does nothing."""

from django.utils import timezone

from coordination.bulk import chunks
from coordination.cards import batches, effects, items, readings, wave_checks
from coordination.gate import change, record
from coordination.jobs import fanout
from coordination.line import holds, rounds, standing, troubles
from coordination.models import Job, Order
from coordination.rules.board import Board
from coordination.team import premises

STALE = "An output that it started from has been replaced."


def advance(job: Job) -> None:
    with change():
        job.refresh_from_db()
        while _step_forward(job):
            pass
        _note_finish(job)


def _step_forward(job: Job) -> bool:
    """True if it changed something that calls for another look."""
    board = standing.restate_all(job)
    if job.cancelled:
        items.put_up(job, [])
        return False
    if fanout.issue_due(job, board) or _reopen_stale(job, board) or readings.conclude_dropped(job):
        return True
    troubles.resume_steps(job)
    if premises.redo_due(job):
        return True
    batches.freeze_due(job)
    wave_checks.issue_due(job)
    items.put_up(job, items.wanted(job))
    return effects.approve_by_plan(job)


def _reopen_stale(job: Job, board: Board) -> bool:
    stale = [pk for pk, place in board.places.items() if place.stale]
    for ids in chunks(stale):
        orders = Order.objects.filter(pk__in=ids)
        rounds.reopen(job, list(orders.light()), why=STALE)
        orders.update(turn=None)
    return bool(stale)


def _note_finish(job: Job) -> None:
    finished = not job.cancelled and not job.items.pending().exists() and holds.frontier(job) is None
    if finished != bool(job.finished_at):
        job.finished_at = timezone.now() if finished else None
        job.save(update_fields=["finished_at"])
        if finished:
            record(job, "job.finished")
