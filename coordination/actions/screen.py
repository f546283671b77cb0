"""Brings a job's summaries and flags up to date. Workers call it, and so may any reader."""

import math
import threading
import time
from collections import defaultdict
from contextlib import suppress

from django.db.models import Count, Q

from coordination.advance import advance
from coordination.db import database, store
from coordination.db.bulk import chunks
from coordination.db.locking import locked
from coordination.models import Job, Step, Wave
from coordination.models.orders import OrderQuerySet
from coordination.queries import flags, progress
from coordination.queries.summaries import SCREENED, SUMMARISED, with_output
from coordination.review import summaries

AT_ONCE = 200  # outputs
PATIENCE = 5  # seconds that a command or a call spends on this before it answers with what there is

_turns: dict[int, threading.Lock] = {}  # by job, so that a process's threads do not repeat each other's work


def catch_up(
    scope: Job | Step, *, seconds: float = math.inf, eager: bool = False, large: bool = True
) -> bool:
    """Summarises the outputs that lack a summary, and screens the steps that are due.

    It starts nothing new after `seconds`, and then returns False. One step is always screened in one go.
    `eager` also screens a step that is under way, however few of its outputs are new. Without `large`,
    outputs with a large file are left to the workers.
    """
    job, deadline = scope if isinstance(scope, Job) else scope.job, time.monotonic() + seconds
    turn = _turns.setdefault(job.pk, threading.Lock())
    if not turn.acquire(blocking=False):
        database.release()  # the thread whose turn it is may need the connection
        if not turn.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
            return False
    try:
        return _work(job, with_output(scope), deadline, eager, large)
    finally:
        turn.release()


def screen_for_cards(scope: Job | Wave, seconds: float = PATIENCE) -> bool:
    """Catches up for a while before cards are shown, and returns True if they lacked nothing.

    They do not wait for the rest, and say what is missing.
    """
    if not any(map(flags.unscreened, scope.items.pending().defer("orders"))):
        return True
    with suppress(*database.DOWN):  # a full disk must not hide a card
        catch_up(scope if isinstance(scope, Job) else scope.job, seconds=seconds, large=False)
    return False


def _work(job: Job, orders: OrderQuerySet, deadline: float, eager: bool, large: bool) -> bool:
    rows = orders.exclude(SCREENED).annotate(summarised=SUMMARISED)
    new: dict[int, list[int]] = defaultdict(list)
    for step_id, attempt_id, summarised in rows.values_list("step", "latest", "summarised"):
        new[step_id] += [] if summarised else [attempt_id]
    worked = False  # every call gets somewhere, however short its time
    for step in Step.objects.filter(pk__in=new).select_related("job", "wave").order_by("position"):
        for ids in chunks(new[step.pk], AT_ONCE):
            if worked and time.monotonic() > deadline:
                return False
            summaries.summarise(job, ids, large=large)
            worked = True
        if eager or _due(step):
            if worked and time.monotonic() > deadline:
                return False
            _screen(job, step)
            worked = True
    return True


def _due(step: Step) -> bool:
    """Returns whether the step's new outputs are worth screening the whole step for.

    They are once they are put up for approval, or the step's wave has stopped. Until then they wait until
    they are half of all, so that the work stays linear.
    """
    active = progress.first_active_wave(step.job)
    if active is None or active > step.wave.number or step.job.paused:
        return True
    if step.kind == Step.Kind.TRIAL:  # it is small, and its item has no batch
        return not progress.can_progress(step)
    counts = with_output(step).aggregate(
        outputs=Count("pk"),
        screened=Count("pk", filter=SCREENED),
        asked=Count("pk", filter=Q(latest__batch__isnull=False) & ~SCREENED),
    )
    return bool(counts["asked"] or counts["outputs"] >= 2 * counts["screened"])


def _screen(job: Job, step: Step) -> None:
    screening = summaries.screen_step(step)
    with locked(job):  # one change, so that a batch is never screened and then left waiting
        if summaries.store_flags(screening):
            job.refresh_from_db()
            if store.plan(job).approve == "unflagged":
                advance(job, whole=False)
