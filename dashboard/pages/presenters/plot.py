"""Plots orders done and money spent over time, as the points of two SVG lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate

from django.db.models import Count, F, Max, Min, Q, Sum

from coordination.models import Job, Step
from coordination.rules.status import Status
from dashboard.pages.presenters.figures import thinned
from dashboard.pages.presenters.marks import Counts

POINTS = 120


@dataclass(frozen=True)
class Plot:
    """Two lines that fill a box of 100 by 100, each on its own scale."""

    done: str
    cost: str
    length: timedelta


def plot(job: Job, counts: Counts) -> Plot | None:
    ended, every = thinned(job.attempts.exclude(ended_at=None), counts)
    ends = ended.aggregate(first=Min("pk"), last=Max("pk"), start=Min("started_at"))
    if ends["first"] is None:
        return None
    is_result = Q(order__latest=F("pk"), order__status=Status.DONE, order__step__kind__in=Step.WORK)
    # Attempts are numbered as they start, so the database can sum them in runs and send few rows.
    runs = ended.annotate(run=F("pk") / ((ends["last"] - ends["first"]) // POINTS + 1)).values("run")
    sums = runs.annotate(at=Max("ended_at"), done=Count("pk", filter=is_result), spent=Sum("cost", default=0))
    rows = sorted(sums.values_list("at", "done", "spent"))
    length = max(rows[-1][0] - ends["start"], timedelta(milliseconds=1))
    across = [100 * (at - ends["start"]) / length for at, _, _ in rows]
    done = list(accumulate(float(count * every) for _, count, _ in rows))
    spent = list(accumulate(float(cost * every) for _, _, cost in rows))
    top = max(float(job.budget or 0), spent[-1])
    return Plot(
        _line(across, done, max(counts.total(), done[-1], 1)),
        _line(across, spent, top) if spent[-1] else "",
        length,
    )


def _line(across: Sequence[float], values: Sequence[float], top: float) -> str:
    points = (f"{x:.1f},{100 - 100 * value / top:.1f}" for x, value in zip(across, values, strict=True))
    return " ".join(["0,100", *points])
