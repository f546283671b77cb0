"""Reads what people have added to a job's plan: kept checks and picks.

Each submit's event lists them, so they need no table.
"""

from typing import Any

from coordination.db import store
from coordination.models import Job
from coordination.plans.kept_checks import KeptCheck
from coordination.plans.picks import Pick
from coordination.plans.spec import Plan


def kept_checks(job: Job | None) -> list[KeptCheck]:
    return [KeptCheck(**fields) for fields in _last_submit(job).get("kept", ())] if job else []


def picks_of(job: Job | None) -> list[Pick]:
    return [Pick(**fields) for fields in _last_submit(job).get("picks", ())] if job else []


def written_plan(job: Job) -> Plan:
    """Returns the job's plan as its file has it. `store.plan` has the kept checks and picks too."""
    return store.plan(Job(plan=_last_submit(job).get("written", job.plan)))


def _last_submit(job: Job) -> dict[str, Any]:
    return job.events.filter(kind="job.submitted").order_by("seq").values_list("data", flat=True).last() or {}
