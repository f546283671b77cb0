"""Brings a job's summaries and flags up to date. Workers call it, and so may any reader."""

import math
import time
from collections import defaultdict

from django.db.models import Count, Q

from coordination.advance import advance
from coordination.db import store
from coordination.db.bulk import chunks
from coordination.db.locking import locked
from coordination.models import Job, Step
from coordination.queries import progress
from coordination.queries.summaries import SCREENED, SUMMARISED, with_output
from coordination.review import summaries

AT_ONCE = 200  # outputs


def catch_up(scope: Job | Step, *, seconds: float = math.inf, eager: bool = False) -> bool:
    """Summarises the outputs that lack a summary, and screens the steps that are due.

    It starts nothing new after `seconds`, and then returns False. One step is always screened in one go.
    `eager` also screens a step that is under way, however few of its outputs are new.
    """
    job, deadline = scope if isinstance(scope, Job) else scope.job, time.monotonic() + seconds
    rows = with_output(scope).exclude(SCREENED).annotate(summarised=SUMMARISED)
    new: dict[int, list[int]] = defaultdict(list)
    for step_id, attempt_id, summarised in rows.values_list("step", "latest", "summarised"):
        new[step_id] += [] if summarised else [attempt_id]
    worked = False
    for step in job.steps.filter(pk__in=new).select_related("wave").order_by("position"):
        for ids in chunks(new[step.pk], AT_ONCE):
            if worked and time.monotonic() > deadline:
                return False
            summaries.summarise(job, ids)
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
