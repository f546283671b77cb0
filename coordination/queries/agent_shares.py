"""Counts what each of a job's agents has done, and what that has cost."""

from dataclasses import dataclass

from django.db.models import Count, F, Q, Sum

from coordination.models import Job, Step
from coordination.models.orders import UNPRICED
from coordination.rules.outcomes import Outcome
from coordination.rules.status import WITH_RESULT


@dataclass(frozen=True)
class Share:
    name: str
    outputs: int  # the job's present results that it made
    share: float  # of all those that agents made
    attempts: int  # at the job's orders, that passed or failed; readings are not among them
    passed: int
    spent: float  # on everything
    unpriced: int

    @property
    def percent_passed(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * self.passed // self.attempts if self.attempts else 0


def of_job(job: Job) -> list[Share]:
    """Returns the agents that have run, the busiest first. A job with one agent needs no such list."""
    if len(names := dict(job.agents.values_list("pk", "name"))) < 2:
        return []
    work = list(job.steps.filter(kind__in=Step.WORK))
    on_files = Q(order__step__in=work)
    present = Q(order__latest=F("pk"), order__status__in=WITH_RESULT)
    rows = list(
        job.attempts.exclude(agent=None)
        .exclude(outcome=Outcome.RUNNING)
        .values("agent")
        .annotate(
            outputs=Count("pk", filter=on_files & present),
            attempts=Count("pk", filter=on_files & Q(outcome__in=[Outcome.DONE, Outcome.FAILED])),
            passed=Count("pk", filter=on_files & Q(outcome=Outcome.DONE)),
            spent=Sum("cost", default=0),
            unpriced=Count("pk", filter=UNPRICED),
        )
        .order_by("-outputs", "agent")
    )
    total = sum(row["outputs"] for row in rows) or 1
    return [
        Share(
            names[row["agent"]],
            row["outputs"],
            row["outputs"] / total,
            row["attempts"],
            row["passed"],
            float(row["spent"]),
            row["unpriced"],
        )
        for row in rows
    ]
