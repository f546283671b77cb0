"""Shows a job's plan, and the way to change it."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from coordination.db import store
from coordination.models import Job
from coordination.plans.writing import as_yaml
from coordination.queries.kept_checks import kept_checks, written_plan
from coordination.queries.versions import last_change
from dashboard import uploads
from dashboard.accounts.roles import may

LISTED = 2000  # files


@require_safe
def plan(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    paths = sorted(store.source(job).tree)
    context = {
        "job": job,
        "text": text_for(request, job),
        "kept": [(check, json.dumps(check.check)) for check in kept_checks(job)],
        "change": last_change(job),
        "paths": paths[:LISTED],
        "unlisted": max(len(paths) - LISTED, 0),
    }
    return render(request, "pages/plan.html", context)


def text_for(request: HttpRequest, job: Job) -> str:
    """Returns the job's plan. Only an operator gets the keys that may hold secrets."""
    return uploads.plan_text(job) if may(request, "operator") else as_yaml(written_plan(job), private=False)
