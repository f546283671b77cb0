"""The routes that keep, list and remove checks on a job."""

import json
from typing import Any

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from coordination.actions import keeping
from coordination.actions.plan_diff import PlanDiff
from coordination.actions.steering import find_job
from coordination.actions.submit import preview, submit
from coordination.db import store
from coordination.models import Job
from coordination.plans.kept_checks import KeptCheck, read_check
from coordination.queries.kept_checks import kept_checks
from coordination.results import reports
from coordination.results.reports import Report
from dashboard.accounts.roles import demand
from dashboard.api import shapes
from dashboard.api.auth import Token
from workers.recheck import check_outputs

router = Router(tags=["Kept checks"])


class CheckChange(shapes.Action):
    yes: bool = Field(False, description="Agrees to redo what fails, and to pay for a question's readings.")


class NewCheck(CheckChange):
    step: str
    check: dict[str, Any] = Field(
        description='An entry of `checks`, or {"review": {"ask": ..., "agent": ...}}.'
    )


class Kept(shapes.Reply):
    id: str
    step: str
    check: dict[str, Any]
    text: str = Field(description="The check in plain words.")
    line: str = Field(description="Its YAML for the plan's file.")


class KeptChecks(shapes.Reply):
    job: str
    checks: list[Kept]


class ChangedCheck(Kept):
    effect: shapes.Effect
    recheck: shapes.Recheck


@router.get("/jobs/{name}/kept-checks", response=KeptChecks)
def list_kept_checks(request: HttpRequest, name: str) -> Report:
    """Oldest first."""
    job = find_job(name)
    return {"job": job.name, "checks": [check.report(store.plan(job)) for check in kept_checks(job)]}


@router.post("/jobs/{name}/kept-checks", response=ChangedCheck, auth=Token("reviewer"))
def keep_check(request: HttpRequest, name: str, sent: NewCheck) -> Report:
    """For reviewers, and a command for operators. A dry run runs the check too."""
    job = find_job(name)
    return _change(request, job, read_check(store.plan(job), sent.step, json.dumps(sent.check)), sent)


@router.post("/jobs/{name}/kept-checks/{id}/remove", response=ChangedCheck, auth=Token("reviewer"))
def remove_check(request: HttpRequest, name: str, id: str, sent: CheckChange) -> Report:
    """For those who may keep it."""
    job = find_job(name)
    return _change(request, job, keeping.find_check(job, id), sent, remove=True)


def _change(
    request: HttpRequest, job: Job, check: KeptCheck, sent: CheckChange, *, remove: bool = False
) -> Report:
    demand(request, "operator" if check.is_command else "reviewer")
    submission = (keeping.without_check if remove else keeping.with_check)(job, check, check_outputs)
    changes: list[PlanDiff] = [preview(submission)] if sent.dry_run else []
    if not sent.dry_run:
        submit(
            submission, request.user.get_username(), agreed=sent.yes, shown=sent.extent, report=changes.append
        )
    told = {"effect": reports.effect(changes[0].effect), "recheck": changes[0].recheck.report()}
    return check.report(store.plan(job)) | told
